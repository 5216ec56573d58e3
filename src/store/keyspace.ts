/** The names of everything that a fleet keeps in its store. Items use `<prefix>:`, control keys `<prefix>!`. */
export class Keyspace {
  /** The channel that is told of every key whose value changed. */
  readonly changes: string
  /** Counts tag invalidations, so that a load can tell whether one happened while it ran. */
  readonly tagTally: string
  /** Holds the tally's epoch from when caches began to adopt, so that a lost tally can be noticed. */
  readonly tagEpoch: string

  constructor(readonly prefix: string) {
    this.changes = this.control('changes')
    this.tagTally = this.control('tags')
    this.tagEpoch = this.control('adopt-epoch')
  }

  /** What the keys of a contract's items start with. */
  items(contract: string): string {
    return `${this.prefix}:${contract}:`
  }

  control(name: string): string {
    return `${this.prefix}!${name}`
  }

  budget(origin: string): string {
    return this.control(`budget:${origin}`)
  }

  lock(work: string): string {
    return this.control(`lock:${work}`)
  }

  tag(name: string): string {
    return this.control(`tag:${name}`)
  }

  attachment(name: string): string {
    return this.control(`attachment:${name}`)
  }

  lastAdoption(contract: string): string {
    return this.control(`adopted:${contract}`)
  }

  /** This key is never stored. The notification of its removal tells the fleet that a contract was cleared. */
  cleared(contract: string): string {
    return this.control(`cleared:${contract}`)
  }
}
