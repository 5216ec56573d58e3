import type { Version } from '../../contract/version.js'
import { shapeToJson } from '../../shape/serialize.js'
import type { Attachments } from '../../store/attachments.js'
import { shapeName } from './unpacker.js'

/** Covers the entries that a process writes while its heartbeats fail. */
const MARGIN_MS = 3_600_000

/**
 * Gives a function that keeps these versions' shapes in the store, for entries that last until a given time.
 * Older code needs a newer shape to read a compact value, and reads JSON faster with it.
 */
export function shapeKeeper(attachments: Attachments, versions: readonly Version[]): (until: number) => void {
  const shapes = versions.map(
    (it) => [it.shapeId, Buffer.from(JSON.stringify(shapeToJson(it.shape)))] as const,
  )
  return (until) => {
    for (const [id, bytes] of shapes) attachments.need(shapeName(id), bytes, until + MARGIN_MS)
  }
}
