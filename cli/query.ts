import { queryResults } from '../lib/study/query.ts';
import { formatTable } from './text-table.ts';

export async function handleQueryCommand(
  resultsDirectory: string,
  sql: string,
  { json }: { json?: boolean },
): Promise<void> {
  // `COPY ... TO` can write patient rows, and DuckDB has no option for a file's mode.
  process.umask(0o077);
  const { columns, rows } = await queryResults(resultsDirectory, sql);
  console.log(json ? JSON.stringify(rows) : formatTable(columns, rows));
}
