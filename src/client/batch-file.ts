import * as v from 'valibot';
import { type ChallengeInput, parseChallenge } from '../challenge/challenge.ts';
import { inputShape } from '../challenge/shapes.ts';
import { within } from '../errors/error.ts';
import { parseJson, readParsed } from '../files/read.ts';
import { parseShape } from '../shape/shape.ts';

const batchShape = v.strictObject({ challenges: v.array(inputShape) });

function parseBatch(data: unknown): ChallengeInput[] {
  const { challenges } = parseShape(batchShape, Array.isArray(data) ? { challenges: data } : data, 'invalid_file');
  for (const [index, input] of challenges.entries()) within(`challenges[${index}]`, () => parseChallenge(input));
  return challenges;
}

/** The API's batch, `{challenges: […]}`, or the bare list. YAML takes JSON too, but a `.json` file is read far faster. */
export async function readBatchFile(path: string): Promise<ChallengeInput[]> {
  const parse = /\.json$/i.test(path) ? parseJson : (await import('../files/yaml.ts')).parseYaml;
  return readParsed(path, (text) => parseBatch(parse(text)));
}
