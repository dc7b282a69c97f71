/**
 * As much of Headers and Response as OpenAI's SDK uses. Touching Node's own loads all of its fetch, with TLS and HTTP/2,
 * which is a tenth of a start's time and memory.
 */
import { text } from "node:stream/consumers";

export class PlainHeaders extends Map<string, string> {
  constructor(entries: Iterable<[string, string]> = []) {
    super();
    for (const [name, value] of entries) this.append(name, value);
  }

  override get(name: string): string {
    return super.get(name.toLowerCase()) ?? (null as never);
  }

  override has(name: string): boolean {
    return super.has(name.toLowerCase());
  }

  override set(name: string, value: string): this {
    return super.set(name.toLowerCase(), String(value).trim());
  }

  override delete(name: string): boolean {
    return super.delete(name.toLowerCase());
  }

  append(name: string, value: string): void {
    this.set(name, this.has(name) ? `${this.get(name)}, ${value}` : value);
  }
}

export class PlainResponse {
  readonly url = "";
  readonly ok = true;
  readonly status: number;
  readonly headers: Headers;

  constructor(
    readonly body: ReadableStream<Uint8Array> | null,
    { status, headers }: { status: number; headers: Headers },
  ) {
    this.status = status;
    this.headers = headers;
  }

  async text(): Promise<string> {
    return this.body ? text(this.body as never) : "";
  }
}
