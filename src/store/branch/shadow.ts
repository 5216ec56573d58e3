import { endOf, STAMP_BYTES, stampOf, TIME_BYTES } from '../../entry/format.js'
import { parseStored } from '../../entry/parse.js'
import { BRANCH_TTL_MS } from './names.js'

/** What a branch keeps over one key of the base: a kind, a nonce, an expiry, and then the bytes. */
export interface Shadow {
  /**
   * An `own` shadow hides the base's value, even after the shadow has expired. An `overlay` is a base entry with
   * more layers, and counts only while the base still holds that entry.
   */
  readonly kind: 'own' | 'overlay'
  readonly expiresAt: number
  readonly bytes: Buffer
}

/** What a key holds as the branch sees it. */
export interface Merged {
  readonly bytes: Buffer | null
  readonly expiresAt: number
  /** True if the bytes are the base's, or an overlay on the base's entry. */
  readonly isInherited: boolean
}

const KINDS = { own: 0x4f, overlay: 0x56 } as const
export const NONCE_BYTES = 8
const EXPIRY_AT = 1 + NONCE_BYTES
const BYTES_AT = EXPIRY_AT + TIME_BYTES
const NEVER = 2 ** (8 * TIME_BYTES) - 1

export const DELETED: Shadow = { kind: 'own', expiresAt: 0, bytes: Buffer.alloc(0) }

export function encodeShadow({ kind, expiresAt, bytes }: Shadow, nonce: Buffer): Buffer {
  const head = Buffer.alloc(BYTES_AT, KINDS[kind])
  nonce.copy(head, 1)
  head.writeUIntBE(Math.min(NEVER, Math.ceil(expiresAt)), EXPIRY_AT, TIME_BYTES)
  return Buffer.concat([head, bytes])
}

/** The bytes that tell one writing of a shadow from every other. */
export function identityOf(encoded: Buffer): Buffer {
  return encoded.subarray(0, EXPIRY_AT)
}

export function decodeShadow(encoded: Buffer): Shadow {
  if (encoded.length < BYTES_AT) return DELETED
  const kind = encoded[0] === KINDS.overlay ? 'overlay' : 'own'
  return { kind, expiresAt: encoded.readUIntBE(EXPIRY_AT, TIME_BYTES), bytes: encoded.subarray(BYTES_AT) }
}

export function merge(base: Buffer | null, encoded: Buffer | null, now: number): Merged {
  const shadow = encoded && decodeShadow(encoded)
  if (shadow?.kind === 'own') {
    return {
      bytes: shadow.expiresAt > now ? shadow.bytes : null,
      expiresAt: shadow.expiresAt,
      isInherited: false,
    }
  }
  const stored = base && parseStored(base)
  // An entry that is older than a shadow can last may have been hidden by one that has since expired.
  const isTooOld = stored?.type === 'entry' && now - stored.writtenAt >= BRANCH_TTL_MS
  // The branch neither waits for the base's loads nor takes part in them.
  if (!stored || stored.type === 'lease' || isTooOld) return { bytes: null, expiresAt: 0, isInherited: true }
  const bytes = shadow && isSameEntry(shadow.bytes, stored.bytes) ? shadow.bytes : stored.bytes
  return { bytes, expiresAt: stored.type === 'entry' ? endOf(stored) : NEVER, isInherited: true }
}

export function isSameEntry(a: Buffer, b: Buffer): boolean {
  return a.length > STAMP_BYTES && stampOf(a).equals(stampOf(b))
}
