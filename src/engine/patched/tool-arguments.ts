import { checkedSchemas } from "../../shapes/checked-schemas.ts";

export const checkedSchema = (offered: object): object => checkedSchemas.get(offered) ?? offered;

interface Schema {
  properties?: Record<string, Schema>;
  required?: string[];
  items?: Schema;
}

/** Models send null for an optional argument that they leave out. pi would make it 0, false or "null". */
export function omitNulls(value: unknown, schema: Schema | undefined, takesNull: (schema: Schema) => boolean): void {
  if (typeof value !== "object" || value === null) return;
  if (Array.isArray(value)) for (const item of value) omitNulls(item, schema?.items, takesNull);
  for (const [name, property] of Object.entries(schema?.properties ?? {})) {
    const given = Reflect.get(value, name);
    if (given !== null) omitNulls(given, property, takesNull);
    else if (!schema?.required?.includes?.(name) && !takesNull(property)) Reflect.deleteProperty(value, name);
  }
}
