/** For a tool whose arguments pi is to check less strictly than the schema that the model is shown. */
export const checkedSchemas = new WeakMap<object, object>();
