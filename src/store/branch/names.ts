import { optionError } from '../../base/options.js'
import { Keyspace } from '../keyspace.js'

/** How long a branch keeps what it wrote, and stays listed after it was last used. */
export const BRANCH_TTL_MS = 7 * 86_400_000

/** The roster of a fleet's branches. Each member's value is when it was last used. */
export function branchesKey(keyspace: Keyspace): string {
  return keyspace.control('branches')
}

/** Maps each key of the base to the key under which one branch keeps its own version of it. */
export class BranchNames {
  /** What all the branch's keys start with. */
  readonly root: string
  readonly base: Keyspace

  constructor(
    prefix: string,
    readonly name: string,
  ) {
    if (typeof name !== 'string' || !/^\w[\w./-]{0,199}$/.test(name)) {
      throw optionError('branch', 'up to 200 letters, digits, dots, dashes, slashes and underscores', name)
    }
    this.base = new Keyspace(prefix)
    this.root = this.base.control(`branch:${name}:`)
  }

  own(key: string): string {
    return this.root + key
  }

  /** The key of the base that one of the branch's stands for. */
  shadowed(ownKey: string): string {
    return ownKey.slice(this.root.length)
  }

  /** Whether a read falls through to the base. Entries, tags and attachments do; other control keys do not. */
  isInheritable(key: string): boolean {
    const { base } = this
    return (
      !key.startsWith(base.control('')) || key.startsWith(base.tag('')) || key.startsWith(base.attachment(''))
    )
  }
}
