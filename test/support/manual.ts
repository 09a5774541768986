import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { repository } from './processes.ts';

/** The first code block in a page that has `text`, so that tests run what the manual says. */
export function blockIn(page, text) {
  const blocks = [...readFileSync(join(repository, page), 'utf8').matchAll(/^```\w*\n(.*?)^```/gms)].map(
    (match) => match[1],
  );
  return blocks.find((block) => block.includes(text)) ?? assert.fail(`${page} has no block with ${text}`);
}
