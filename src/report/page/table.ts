import { counted } from "../text/format.ts";
import { type Child, element } from "./dom.ts";

export interface TableColumn<Row> {
  title: string;
  numeric: boolean;
  value(row: Row): string | number | null;
  cell(row: Row): Child | Child[];
}

const collator = new Intl.Collator("en", { numeric: true });

/** Unknown values go last in either direction. */
function compare(a: string | number | null, b: string | number | null, direction: number): number {
  if (a === null || b === null) return Number(a === null) - Number(b === null);
  return direction * (typeof a === "number" && typeof b === "number" ? a - b : collator.compare(`${a}`, `${b}`));
}

export function sortableTable<Row>(id: string, columns: TableColumn<Row>[], rows: Row[]): HTMLElement {
  const alignment = (column: TableColumn<Row>) => ({ class: column.numeric ? "number" : "words" });
  const lines = rows.map((row) => {
    const cells = columns.map((column) => element("td", alignment(column), column.cell(row)));
    return { row, line: element("tr", {}, cells) };
  });
  const body = element("tbody");
  const show = (): void => {
    for (const { line } of lines) body.append(line);
  };

  const headings = columns.map((column) => {
    const button = element("button", { type: "button" }, column.title);
    const heading = element("th", { ...alignment(column), scope: "col" }, button);
    button.addEventListener("click", () => {
      const direction = heading.ariaSort === "ascending" ? -1 : 1;
      for (const other of headings) other.ariaSort = null;
      heading.ariaSort = direction > 0 ? "ascending" : "descending";
      lines.sort((a, b) => compare(column.value(a.row), column.value(b.row), direction));
      show();
    });
    return heading;
  });

  show();
  const head = element("thead", {}, element("tr", {}, headings));
  return element("div", { class: "panel scrolls" }, element("table", { id }, [head, body]));
}

/** A shorter table is in view all at once. */
const ROWS_WORTH_FILTERING = 20;

/** Hides the rows that lack any of the words typed. */
export function filterBox(name: string, table: HTMLElement): HTMLElement[] {
  const lines = [...table.querySelectorAll<HTMLTableRowElement>("tbody tr")];
  if (lines.length < ROWS_WORTH_FILTERING) return [];
  const textOf = (line: HTMLTableRowElement): string => [...line.cells].map((cell) => cell.textContent).join(" ");
  const rows = lines.map((line) => ({ line, text: textOf(line).toLowerCase() }));
  const count = element("output", { class: "muted" }, counted(rows.length, "row"));
  const input = element("input", { type: "search", placeholder: "Filter", "aria-label": `Filter: ${name}` });
  input.addEventListener("input", () => {
    const words = input.value.toLowerCase().split(/\s+/);
    for (const { line, text } of rows) line.hidden = !words.every((word) => text.includes(word));
    count.textContent = counted(lines.filter((line) => !line.hidden).length, "row");
  });
  return [element("span", { class: "filter" }, [count, input])];
}
