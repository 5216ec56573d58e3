// Not the cluster-key-slot package: after an empty tag it goes on to the next brace, which Redis does not,
// so it puts a key such as `[{},{"a":1}]` in the wrong hash slot.

const HASH_SLOTS = 16_384

/** CRC-16/XMODEM of each byte. */
const CRC = Uint16Array.from({ length: 256 }, (_, byte) => {
  let crc = byte << 8
  for (let bit = 0; bit < 8; bit++) crc = crc & 0x8000 ? (crc << 1) ^ 0x1021 : crc << 1
  return crc
})

const NOT_ASCII = /[\u0080-\uffff]/

/** The hash slot of a whole key, as `CLUSTER KEYSLOT` gives it. */
export function hashSlotOf(key: string): number {
  const open = key.indexOf('{')
  const close = open < 0 ? -1 : key.indexOf('}', open)
  const hashed = close > open + 1 ? key.slice(open + 1, close) : key
  const bytes = NOT_ASCII.test(hashed) ? Buffer.from(hashed).toString('latin1') : hashed
  let crc = 0
  for (let index = 0; index < bytes.length; index++) {
    crc = ((crc << 8) & 0xffff) ^ (CRC[(crc >> 8) ^ bytes.charCodeAt(index)] as number)
  }
  return crc % HASH_SLOTS
}

const BRACE_AFTER_EMPTY_TAG = /^[^{]*\{\}[^}]*\}/
let plainKeys: string[] | undefined

/** A key in the same hash slot as this one, which even a client that uses cluster-key-slot routes correctly. */
export function routingKey(key: string): string {
  return BRACE_AFTER_EMPTY_TAG.test(key) ? keyInSlot(hashSlotOf(key)) : key
}

/** A short key, or hash tag, of this hash slot. */
export function keyInSlot(slot: number): string {
  if (plainKeys === undefined) {
    plainKeys = new Array(HASH_SLOTS)
    // The first 109,758 numbers reach every hash slot.
    for (let number = 109_757; number >= 0; number--) plainKeys[hashSlotOf(`${number}`)] = `${number}`
  }
  return plainKeys[slot] as string
}

/** The hash slot of all the keys that start with `prefix`, if it has a hash tag. */
export function onlySlotOf(prefix: string): number | undefined {
  return /^[^{]*\{[^}]+\}/.test(prefix) ? hashSlotOf(prefix) : undefined
}
