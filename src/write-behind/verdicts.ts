import type { Verdict } from './batch.js'
import { addKeys, type Ledger, putBack, type Turn, takeClaimed } from './ledger.js'

/** Writes that were set aside are tried again this often, so that those which an outage put there come back. */
const RETRY_ASIDE_MS = 600_000
const FIRST_RETRY_MS = 250
const SHORTEST_WAIT_MS = 10
const LONGEST_WAIT_MS = 1000

/** Replaces a claimed page with whatever is left of it. */
export function applyVerdicts(
  ledger: Ledger,
  turn: Turn,
  claim: number,
  texts: readonly string[],
  verdicts: ReadonlyMap<string, Verdict>,
): void {
  const page = takeClaimed(ledger, claim)
  if (!page) return
  const { now, version: own } = turn
  const later: string[] = []
  const failed: string[] = []
  for (const text of texts) {
    const verdict = verdicts.get(text) ?? { kind: 'later' }
    if (verdict.kind === 'later') later.push(text)
    else if (verdict.kind === 'failed') failed.push(text)
    else if (verdict.kind === 'kept')
      addKeys(ledger, turn, [text], { lane: 'kept', version: page.version, due: verdict.until + 1 })
    else if (verdict.kind === 'aside') {
      const triedBy = [...new Set([...(page.triedBy ?? []), own])].sort()
      const due = now + RETRY_ASIDE_MS
      addKeys(ledger, turn, [text], { lane: 'aside', version: verdict.version, due, triedBy })
    }
  }

  const wait = Math.min(LONGEST_WAIT_MS, Math.max(SHORTEST_WAIT_MS, Math.floor((now - page.since) / 8)))
  putBack(ledger, turn, page, { keys: later, due: now + wait, failures: page.failures })
  if (texts.length === 1) {
    const failures = (page.failures ?? 0) + 1
    putBack(ledger, turn, page, { keys: failed, due: now + FIRST_RETRY_MS * 2 ** (failures - 1), failures })
  } else {
    // Halves go before the quarters of either, so one bad write never fails three calls in a row.
    const half = Math.ceil(failed.length / 2)
    for (const keys of [failed.slice(0, half), failed.slice(half)])
      putBack(ledger, turn, page, { keys, due: Math.min(now, page.due + 1), failures: 0 })
  }
}
