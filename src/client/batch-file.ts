import * as v from 'valibot';
import { type ChallengeInput, parseChallenge } from '../challenge/challenge.ts';
import { inputShape } from '../challenge/shapes.ts';
import { within } from '../errors/error.ts';
import { parseYaml } from '../files/yaml.ts';
import { parseShape } from '../shape/shape.ts';

const batchShape = v.strictObject({ challenges: v.array(inputShape) });

/** The API's batch, `{challenges: […]}`, or the bare list, as JSON or YAML. */
export function parseBatchFile(text: string): ChallengeInput[] {
  const data = parseYaml(text);
  const { challenges } = parseShape(batchShape, Array.isArray(data) ? { challenges: data } : data, 'invalid_file');
  for (const [index, input] of challenges.entries()) within(`challenges[${index}]`, () => parseChallenge(input));
  return challenges;
}
