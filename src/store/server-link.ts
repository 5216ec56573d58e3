import type { Clock } from '../base/clock.js'
import { type Deferred, deferred } from '../base/deferred.js'
import { because, StoreError } from '../base/errors.js'
import { CircuitBreaker } from './circuit-breaker.js'
import type { ColocatedKeys } from './colocated-keys.js'
import { deadline } from './deadline.js'
import type { Store } from './store.js'

/** One call of a store's method. */
export interface Command {
  /** One of its keys, if any is known. It decides which server the command goes to. */
  readonly key: string | undefined
  /** Sends the command, and hands the answer to whoever waits for it. Calls `onProgress` if a part comes sooner. */
  send(onProgress: () => void): Promise<void>
  /** May be called before or after an answer. Whichever of the two comes first counts. */
  fail(error: StoreError): void
  /** Called if this was the first command left unanswered when the circuit opened. It may be the cause. */
  onStalled?(): void
}

export interface LinkOptions {
  readonly clock: Clock
  /** How long the store has to answer a command, in milliseconds. */
  readonly timeout: number
  /** The start of the keys that are read, and never written, to learn whether a bypassed store is back. */
  readonly probeKey: string
  /** For a link inside a store. The link above then waits out a result's `heardIn`, where no deadline runs. */
  readonly isNested?: boolean
  onError(error: StoreError): void
  onCircuit(isOpen: boolean): void
}

/** Commands that were sent together, and share a deadline. */
interface Pipeline {
  isOver: boolean
  /** Made only if someone waits for the pipeline to end. */
  done: Deferred<void> | undefined
}

/** Sends commands to one server, under a deadline. While its circuit is open, it fails them at once. */
export class ServerLink {
  readonly #breaker: CircuitBreaker
  readonly #pipelines = new Set<Pipeline>()
  /** The last key that this server left unanswered, or was spared. In a cluster, a probe finds the server by this key. */
  #unansweredKey: string | undefined

  constructor(
    store: Store,
    colocated: ColocatedKeys,
    private readonly options: LinkOptions,
  ) {
    const probe = async (count: number): Promise<unknown> => {
      const key = store.shard && this.#unansweredKey
      if (key === undefined) return store.read([options.probeKey + count])
      // The unanswered key itself is the last resort, since its value may be too large ever to come in time.
      return store.read([(store.partition && colocated.beside(key, options.probeKey, `${count}`)) ?? key])
    }
    this.#breaker = new CircuitBreaker(options.clock, options.timeout, probe, options.onCircuit)
  }

  get isCircuitOpen(): boolean {
    return this.#breaker.isOpen
  }

  get isIdle(): boolean {
    return this.#pipelines.size === 0
  }

  /** Resolves once everything sent so far has been answered, or given up on. */
  settled(): Promise<unknown> {
    const pipelines = [...this.#pipelines]
    for (const pipeline of pipelines) pipeline.done ??= deferred()
    return Promise.all(pipelines.map((pipeline) => pipeline.done?.promise))
  }

  close(): void {
    this.#breaker.stop()
  }

  /** Sends commands under one deadline. */
  send(commands: readonly Command[]): void {
    const { clock, timeout, onError } = this.options
    if (this.#breaker.isOpen) {
      // The key that opened the circuit may have been redirected, and its probes would then go to another server.
      this.#unansweredKey = commands[0]?.key ?? this.#unansweredKey
      failAll(commands, new StoreError('The store is not answering.'))
      return
    }
    const pipeline: Pipeline = { isOver: false, done: undefined }
    const answersBefore = this.#breaker.timelyAnswers
    let unanswered = commands.length
    let lastAnswer = Number.NEGATIVE_INFINITY

    const finish = (): void => {
      cancel()
      pipeline.isOver = true
      this.#pipelines.delete(pipeline)
      pipeline.done?.resolve()
    }
    const expire = (): void => {
      const error = new StoreError(`The store did not answer within storeTimeout (${timeout} ms).`)
      this.#unansweredKey = commands[0]?.key
      // If other commands were answered in time meanwhile, the store is still of use, and is not bypassed.
      if (this.#breaker.timelyAnswers === answersBefore && !this.#breaker.isOpen) {
        commands[commands.length - unanswered]?.onStalled?.()
        this.#breaker.open()
      }
      failAll(commands, error)
      onError(error)
      finish()
    }
    const heard = (): void => {
      if (pipeline.isOver) this.#breaker.answeredLate()
      else this.#breaker.answeredInTime()
    }
    const answered = (): void => {
      heard()
      if (--unanswered === 0) finish()
      else lastAnswer = clock.now()
    }
    const failed = (command: Command, cause: unknown): void => {
      const error =
        cause instanceof StoreError ? cause : new StoreError(...because('The store failed.', cause))
      command.fail(error)
      if (!pipeline.isOver) onError(error)
      if (--unanswered === 0) finish()
    }

    for (const command of commands) {
      try {
        command.send(heard).then(answered, (cause) => failed(command, cause))
      } catch (cause) {
        queueMicrotask(() => failed(command, cause))
      }
    }
    // The timer is set after the commands have gone, so that the server works on them meanwhile.
    const cancel = deadline(clock, timeout, () => lastAnswer, expire)
    this.#pipelines.add(pipeline)
  }
}

export function failAll(commands: readonly Command[], error: StoreError): void {
  for (const command of commands) command.fail(error)
}
