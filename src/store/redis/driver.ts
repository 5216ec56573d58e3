import type { Cancel } from '../../base/clock.js'
import { StoreError } from '../../base/errors.js'

export type Argument = string | Buffer

/**
 * A Redis client, whichever library made it. Keys come without the client's prefix, and strings in replies
 * are Buffers. Numbers in replies may be strings: that is a setting of the client.
 */
export interface Driver {
  /** `MGET`, on a primary. */
  read(keys: readonly string[]): Promise<(Buffer | null)[]>
  evaluate(
    command: 'eval' | 'evalsha',
    script: string,
    keys: readonly string[],
    args: readonly Argument[],
  ): Promise<unknown>
  primaries(): Promise<Primary[]>
  /** The address of a hash slot's primary, as far as a cluster's client knows it. */
  ownerOf?(slot: number): string | undefined
  /**
   * `MGET` on the connection to a hash slot's primary, never redirected. Gives `undefined`, and sends nothing, unless
   * that connection is ready.
   */
  readAtOwner?(slot: number, keys: readonly string[]): Promise<(Buffer | null)[]> | undefined
  /** Whether the client connects without INFO or CLIENT, so that what it talks to may know neither. */
  skipsHandshake?(): boolean | Promise<boolean>
  /** Makes a connection to one primary, for a subscription. It never reconnects, so every gap calls `onLoss`. */
  openSubscriber(onLoss: (cause?: unknown) => void): Promise<SubscriberConnection>
}

/** One primary server, for the commands that must be sent to each in turn. */
export interface Primary {
  readonly address: string
  send(command: 'scan' | 'cluster' | 'info', args: string[]): Promise<unknown>
}

/** A connection that carries one subscription, and ends at its first loss. */
export interface SubscriberConnection {
  connect(): Promise<unknown>
  /** Resolves once the server has acknowledged the subscription. */
  subscribe(channel: string, onMessage: (message: string) => void): Promise<unknown>
  ping(): Promise<unknown>
  close(): void
}

/** Where a store gets its driver: from the user's client, or from a connection of its own. */
export interface Source {
  /** What the client puts before every key. */
  readonly prefix: string
  readonly cluster: boolean
  /** True if the client never sends a command twice. Others may resend one whose reply was lost. */
  readonly neverResends?: boolean
  /**
   * Gives something else once the connection has been replaced. While it gives the same, the client has sent no
   * command twice, and talks to the same server or proxy. A client that finds its servers itself may have none.
   */
  readonly epoch?: (() => unknown) | undefined
  /** The driver, if there is one just now. */
  readonly driver: Driver | undefined
  use<T>(work: (driver: Driver) => Promise<T>): Promise<T>
  /** Reports reconnections, and Sentinel's changes of primary. `address` names the node if only one of a cluster is meant. */
  watch(onChange: (address?: string) => void): Cancel
  open?(): void
  close?(): Promise<void>
}

/** Picks a node at random, which spreads subscriptions over a cluster and lets a retry avoid a dead node. */
export function randomNode<T>(nodes: readonly T[]): T {
  const node = nodes[Math.floor(Math.random() * nodes.length)]
  if (node === undefined) throw new StoreError('The Redis client knows no primary of its cluster.')
  return node
}

/** Keeps only an error's message. Clients attach the command to theirs, cached values and passwords included. */
export function storeError(error: unknown): StoreError {
  if (error instanceof StoreError) return error
  const { message, code, constructor: kind } = Object(error) as NodeJS.ErrnoException
  // The server quotes the arguments of a command that it does not know.
  const words = String(message || code || kind.name).replace(/,? with args beginning with.*/s, '')
  return new StoreError(`Redis failed: ${words}`)
}

/** Whether a client turned a command away because it had no connection to write it to. */
export function isUnsent(error: unknown): boolean {
  return /Stream isn't writeable|Cluster isn't ready|The client is offline/.test(Object(error).message)
}

/** Whether the connection ended under a command, which may or may not have run. */
export function isLost(error: unknown): boolean {
  const lost = /Connection is closed|Socket closed unexpectedly|ECONNRESET|EPIPE|max retries per request/
  return !(error instanceof StoreError) && lost.test(Object(error).message)
}

/** Milliseconds before the next attempt to connect. Jittered, so that a fleet does not return all at once. */
export function backOff(failures: number, longest = 1000): number {
  return Math.min(25 * 2 ** failures, longest) * (0.5 + Math.random() / 2)
}
