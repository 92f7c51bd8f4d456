// Reads the text of `registry.prometheus()`, so that only the core knows which metrics there are.

/** One line, in the form that prom-client takes. */
export interface Sample {
  /** Only in a histogram, whose lines have several names. */
  metricName?: string;
  labels: Record<string, string>;
  value: number;
}

export interface Family {
  name: string;
  help: string;
  type: string;
  values: Sample[];
}

const LABEL = /(\w+)="((?:[^"\\]|\\.)*)"/g;

const unescaped = (text: string): string => text.replace(/\\(.)/g, (_, letter) => (letter === "n" ? "\n" : letter));

export function readPage(text: string): Map<string, Family> {
  const families = new Map<string, Family>();
  // A line break in a label is escaped, so no name can pass for a heading.
  for (const part of `\n${text.trimEnd()}`.split("\n# HELP ").slice(1)) {
    const [heading, typeLine, ...lines] = part.split("\n") as [string, string, ...string[]];
    const [, , name, type] = typeLine.split(" ") as [string, string, string, string];
    const values = lines.map((line) => readSample(line, type));
    families.set(name, { name, help: heading.slice(name.length + 1), type, values });
  }
  return families;
}

function readSample(line: string, type: string): Sample {
  const labels: Sample["labels"] = {};
  for (const [, label, text] of line.matchAll(LABEL)) labels[label as string] = unescaped(text as string);
  const value = Number(line.slice(line.lastIndexOf(" ")));
  return type === "histogram" ? { metricName: line.slice(0, line.indexOf("{")), labels, value } : { labels, value };
}

/** Whether its samples only rise. */
export const isCount = ({ type }: Family): boolean => type !== "gauge";

/** What tells a sample from the others of its family. */
export const seriesOf = ({ metricName, labels }: Sample): string => JSON.stringify([metricName, labels]);
