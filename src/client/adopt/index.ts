import { OptionError } from '../../base/errors.js'
import type { Entries } from '../entries/entries.js'
import type { Settings } from '../settings.js'
import { Adopter, type AdopterParts } from './adopter.js'
import { tagInvalidations } from './bentocache-tags.js'
import { withAdoption } from './entries.js'
import { Mirror } from './mirror.js'
import { OldKeys } from './old-keys.js'
import { OldValues } from './old-values.js'
import type { AdoptSettings } from './options.js'
import { earliestCheckpoint, keepInHistory } from './tag-history.js'

export interface Adoption {
  readonly entries: Entries
  readonly oldKeys: OldKeys
  /** Adopts every old entry whose key can be told from its name, and calls `afterPage` now and then. */
  adoptAll(afterPage: () => Promise<void>): Promise<void>
}

interface Parts extends Pick<AdopterParts, 'expiry' | 'tagsFor'> {
  readonly host: AdopterParts['host'] & { readonly onHeartbeat: Map<string, () => void> }
  readonly settings: Settings
}

/** Puts together what `adopt` adds to a cache. */
export function adoption(inner: Entries, adopt: AdoptSettings, parts: Parts): Adoption {
  const { host, settings, tagsFor } = parts
  const { link, keyspace, unconfirmed, tokens } = host
  if ('isRegional' in link.store) {
    throw new OptionError(
      `${settings.version.contract}: adopt cannot be used with regionalStore, since an invalidation would leave the other regions' old keys to be adopted. Finish adopting first.`,
    )
  }
  const oldKeys = new OldKeys(host, adopt, parts.expiry.longestLife)
  const adopter = new Adopter({ ...parts, entries: inner, oldKeys })
  const mirror = new Mirror(host, oldKeys, new OldValues(host, settings, oldKeys), settings.timeout)
  const entries = withAdoption(inner, { oldKeys, adopter, mirror, keyspace, unconfirmed })

  const prefix = oldKeys.names.affixes?.prefix
  if (tagsFor) host.onHeartbeat.set('tally', () => void earliestCheckpoint(host, tokens))
  if (tagsFor)
    tokens.followers.set('tag history', (tags, counted) => keepInHistory(host, tokens, tags, counted))
  if (tagsFor && adopt.format.name === 'bentocache' && prefix !== undefined) {
    tokens.followers.set(`bentocache ${prefix}`, (tags) =>
      Promise.all(tagInvalidations(prefix, tags, Math.floor(link.store.now())).map((it) => link.write(it))),
    )
  }

  async function adoptAll(afterPage: () => Promise<void>): Promise<void> {
    for await (const page of oldKeys.pages()) {
      await Promise.all(page.map(async ({ item }) => entries.open(item, await entries.fetch(item))))
      await afterPage()
    }
  }
  return { entries, oldKeys, adoptAll }
}
