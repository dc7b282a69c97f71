import { promisify } from "node:util";
import { brotliCompress, constants } from "node:zlib";

/** A lower one makes a larger file sooner, which suits work on the source. */
export const QUALITY = Number(process.env.BROTLI_QUALITY ?? 10);

/** To base64. */
export async function compress(content: string | Uint8Array): Promise<string> {
  const params = { [constants.BROTLI_PARAM_QUALITY]: QUALITY };
  return (await promisify(brotliCompress)(content, { params })).toString("base64");
}
