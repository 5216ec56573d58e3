import type { Fence } from '../fences.js'

function fence(name: string, rule: string, put: string): Fence {
  return { name: `regions-${name}`, rule, put, having: [] }
}

/** The rules of src/regions/. Without any one of them, a simulation with `--regions` fails. */
export const REGION_FENCES: readonly Fence[] = [
  fence('max-lag', 'a region that is behind serves nothing older than maxLag', '(false)'),
  fence('update-keeps-age', 'an update is as old as what it built on', 'writtenAt'),
  fence('record-awaited', 'a write resolves only once it is recorded', 'void $&.catch(() => {})'),
  fence('loss-noticed', 'a gap in the log drops every entry', '[]'),
  fence('first-contact', 'a log that is read for the first time vouches for nothing earlier', ''),
  fence('sweep', 'a floor goes only after a sweep', 'Promise.resolve()'),
  fence('block-travels', "a block keeps the other regions' keys empty too", 'undefined'),
  fence('blocked-set', 'a set that meets a block is recorded', ''),
  fence('tag-voids-loads', "a tag's invalidation voids the other regions' loads", ''),
  fence('replica-hold', 'a key is not stored while the replica lags', '(false)'),
  fence('replica-tags', 'a tagged entry is not stored while the replica lags', 'false'),
  fence('tiers-told', 'a removal reaches local tiers', 'undefined'),
  fence('tiers-lag', 'a local tier serves nothing while its region is behind', 'Infinity'),
  fence('floor-empties-tiers', 'a new floor empties local tiers', 'false'),
  fence('block-stated', 'home counts the slots that a block still has', '0'),
  fence('tickets', 'a call needs a ticket', 'Infinity'),
  fence(
    'one-share',
    'the instances of a region that is cut off have one share',
    'keys.share(claim.instance)',
  ),
  fence('share-left', 'the others leave the share of a region that is cut off unused', '0'),
  fence('share-waits', 'a share is used only once the others have had time to leave it', '0'),
  fence('home-throttle', "home's throttle applies everywhere", 'link'),
]
