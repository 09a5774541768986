import { parseDomain } from '../challenge/domain.ts';
import { defineCommand } from '../cli/command.ts';
import { json } from '../cli/output.ts';
import { optional } from '../cli/settings.ts';
import { printChallenges } from '../client/print.ts';
import { clientSettings, withSolvers } from '../client/settings.ts';

export default defineCommand({
  example: 'acme-solver list --domain shop.example',
  settings: { domain: optional('DOMAIN', parseDomain, 'List this domain alone.'), ...clientSettings, json },
  async run(values) {
    printChallenges(values.json, await withSolvers(values, (solvers) => solvers.list({ domain: values.domain })));
    return 0;
  },
});
