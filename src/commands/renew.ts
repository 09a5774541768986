import { existsSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { checkSettings } from '../check/settings.ts';
import { defineCommand } from '../cli/command.ts';
import { asOverrides } from '../cli/settings.ts';
import { clientSettings } from '../client/settings.ts';
import { messageOf, SolverError } from '../errors/error.ts';
import { type Plan, RENEWAL_FILE, renewalShape } from '../issue/plan.ts';
import { readRecord } from '../issue/record.ts';
import { runJobs } from '../issue/run.ts';
import { runSettings } from '../issue/settings.ts';

export default defineCommand({
  example: 'acme-solver renew --out /etc/certs',
  settings: { ...runSettings, ...asOverrides({ ...clientSettings, ...checkSettings }) },
  async run({ out, force, json, ...given }) {
    const overrides = Object.fromEntries(Object.entries(given).filter(([, value]) => value !== undefined));
    const entries = await readdir(out).catch((cause) => {
      throw new SolverError('unusable_directory', `cannot read --out: ${messageOf(cause)}`, { cause });
    });
    const recordOf = (name: string): string => join(out, name, RENEWAL_FILE);
    const names = entries.filter((name) => existsSync(recordOf(name))).sort();
    // A mistyped path in a crontab must not look like success.
    if (names.length === 0)
      throw new SolverError('unusable_directory', `${out} holds nothing made by "acme-solver issue"`);
    const planOf = (name: string): Plan | undefined => readRecord(recordOf(name), renewalShape)?.plan;
    return runJobs(
      names.map((name) => ({ name, plan: () => planOf(name), overrides })),
      { out, force, json },
    );
  },
});
