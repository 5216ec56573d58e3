// arktype 3 names the keyword behind each of its checks, and that name stands for the check in a shape. arktype 2
// gives only a description. This finds arktype 3's name from it, so that upgrading changes no shape id.

const BY_DESCRIPTION = new Map([
  ['only letters', 'alpha'],
  ['only letters and digits 0-9', 'alphanumeric'],
  ['only digits 0-9', 'digits'],
  ['hex characters only', 'hex'],
  ['base58-encoded', 'base58'],
  ['base64-encoded', 'base64'],
  ['base64url-encoded', 'base64.url'],
  ['a credit card number', 'creditCard'],
  ['a parsable date', 'date-time'],
  ['an ISO 8601 (YYYY-MM-DDTHH:mm:ss.sssZ) date', 'date-time'],
  ['an email address', 'email'],
  ['a well-formed integer string', 'integer'],
  ['a well-formed numeric string', 'numeric'],
  ['an IPv4 address', 'ipv4'],
  ['an IPv6 address', 'ipv6'],
  ['a semantic version (see https://semver.org/)', 'semver'],
  ['a JSON string', 'json'],
  ['a URL string', 'uri'],
  ['capitalized', 'capitalize.preformatted'],
  ['only lowercase letters', 'lower.preformatted'],
  ['only uppercase letters', 'upper.preformatted'],
  ['trimmed', 'trim.preformatted'],
])

const EPOCH = 'an integer string representing a safe Unix timestamp'

/**
 * The name of a check of arktype 2. `own` is the check's description, `whole` that of the type that it is a part
 * of, and `source` its regex, if it is one.
 */
export function keywordOf(
  own: string,
  whole: string | undefined,
  source: string | undefined,
): string | undefined {
  if (whole === EPOCH) return 'date.epoch'
  if (own !== whole) return /^a UUIDv\d$/.test(own) ? 'uuid' : BY_DESCRIPTION.get(own)
  // A user's `.describe()` sets both descriptions. So do these keywords, which the check itself must confirm.
  if (source === undefined) return own === 'a JSON string' ? 'json' : undefined
  if (own === 'a UUID') return source.includes('-[1-8][0-9a-f]{3}-[89ab]') ? 'uuid' : undefined
  if (own !== 'an IP address' || !source.includes('|25[0-5])[.]){3}')) return undefined
  return source.includes(':){7}') ? 'ipv6' : 'ipv4'
}

/** arktype 2.0 spells these two beside the regex of `string.uuid`, with no format on them. */
export function isUuidConstant(description: string | undefined, unit: unknown): boolean {
  return description === 'a UUID' && /^(0{8}(-0{4}){3}-0{12}|f{8}(-f{4}){3}-f{12})$/.test(String(unit))
}
