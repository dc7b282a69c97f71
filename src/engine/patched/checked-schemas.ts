import { checkedSchemas } from "../../shapes/checked-schemas.ts";

export const of = (offered: object): object => checkedSchemas.get(offered) ?? offered;
