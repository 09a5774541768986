import * as v from 'valibot';
import { parseDomains } from '../challenge/domain.ts';
import { checkSettings } from '../check/settings.ts';
import { defineCommand } from '../cli/command.ts';
import { defaulted, oneOf, optional, path, refuse, text, toggle } from '../cli/settings.ts';
import { clientSettings } from '../client/settings.ts';
import { makeDirectory } from '../files/durable.ts';
import { parseHttpUrl } from '../http/address.ts';
import { KEY_TYPES } from '../issue/certificate.ts';
import { STAGING } from '../issue/keeper.ts';
import { planShape } from '../issue/plan.ts';
import { runJobs } from '../issue/run.ts';
import { runSettings } from '../issue/settings.ts';

const LETS_ENCRYPT = 'https://acme-v02.api.letsencrypt.org/directory';

const parseEmail = (value: string): string =>
  /^[^\s@,]+@[^\s@,]+$/.test(value) ? value : refuse('is not one email address');

export default defineCommand({
  operands: 'DOMAIN...',
  example: 'acme-solver issue shop.example www.shop.example --email ops@shop.example --agree-tos --out /etc/certs',
  settings: {
    ...runSettings,
    directory: defaulted('URL', (url) => parseHttpUrl(url).href, LETS_ENCRYPT, "The CA's ACME directory."),
    staging: toggle("Use Let's Encrypt's staging CA, whose certificates are not trusted."),
    directoryCaFile: optional('FILE', path, "PEM certificates to trust for a private CA's directory."),
    email: optional('ADDRESS', parseEmail, "The account's contact."),
    agreeTos: toggle("Agree to the CA's terms of service."),
    eabKid: optional('ID', text, 'The key id for external account binding.'),
    eabHmacKeyFile: optional('FILE', path, 'Holds its HMAC key, in base64url.'),
    keyType: defaulted('TYPE', oneOf(...KEY_TYPES), 'p256', `The certificate's key: ${KEY_TYPES.join(', ')}.`),
    profile: optional('NAME', text, "The CA's certificate profile."),
    deployHook: optional('COMMAND', text, 'A shell command to run after each new certificate.'),
    ...clientSettings,
    ...checkSettings,
  },
  async run(values, operands) {
    const names = parseDomains(operands);
    if (values.staging && ![LETS_ENCRYPT, STAGING].includes(values.directory))
      refuse('give --staging or --directory, not both');
    if (!values.eabKid !== !values.eabHmacKeyFile) refuse('--eab-kid and --eab-hmac-key-file go together');
    const plan = v.parse(planShape, { ...values, names, directory: values.staging ? STAGING : values.directory });
    await makeDirectory(values.out, 0o755);
    return runJobs([{ name: names[0] as string, plan: () => plan }], values);
  },
});
