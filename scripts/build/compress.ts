import { promisify } from "node:util";
import { brotliCompress, constants } from "node:zlib";

/** 10 makes the file 6% smaller and the build twice as slow. */
const QUALITY = Number(process.env.BROTLI_QUALITY ?? 9);

export const compress = (content: string | Uint8Array): Promise<Buffer> =>
  promisify(brotliCompress)(content, { params: { [constants.BROTLI_PARAM_QUALITY]: QUALITY } });
