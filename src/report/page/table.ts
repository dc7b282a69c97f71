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
