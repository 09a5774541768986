import { defaulted, optional, refuse, text } from '../cli/settings.ts';
import { parseHttpUrl } from '../http/address.ts';

export const SERVICE_ACCOUNT_DIRECTORY = '/var/run/secrets/kubernetes.io/serviceaccount';

export function parseNamespace(name: string): string {
  return /^(?!-)[a-z\d-]{1,63}(?<!-)$/.test(name) ? name : refuse('is not a namespace name');
}

function parseKubeUrl(value: string): URL {
  const url = parseHttpUrl(value);
  return url.protocol === 'https:' ? url : refuse('must be an https:// URL');
}

export const kubeSettings = {
  kubeUrl: optional('URL', parseKubeUrl, "The Kubernetes API server, if not the pod's own."),
  kubeTokenFile: defaulted('FILE', text, `${SERVICE_ACCOUNT_DIRECTORY}/token`, 'Holds the token for that server.'),
  kubeCaFile: defaulted('FILE', text, `${SERVICE_ACCOUNT_DIRECTORY}/ca.crt`, 'PEM certificates to trust for it.'),
  namespace: optional('NAME', parseNamespace, "The namespace for our own objects, if not the pod's own."),
};
