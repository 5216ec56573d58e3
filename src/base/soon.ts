/** A result that is a promise only if there had to be a wait, which spares a hit the cost of awaiting. */
export type Soon<T> = T | Promise<T>

/** Like `then`, but it stays synchronous if it can. */
export function andThen<T, R>(value: Soon<T>, next: (value: T) => Soon<R>): Soon<R> {
  return value instanceof Promise ? value.then(next) : next(value)
}
