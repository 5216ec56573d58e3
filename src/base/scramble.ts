/** MurmurHash3's finalizer: every bit of the input changes about half of the output's. */
export function scramble(input: number): number {
  let bits = Math.imul(input ^ (input >>> 16), 0x85ebca6b)
  bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35)
  return (bits ^ (bits >>> 16)) >>> 0
}
