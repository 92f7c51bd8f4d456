/**
 * A circuit breaker with timeouts, retries, a bulkhead and a rate limit. Start at {@link libbreaker.Breaker}.
 *
 * <p>Everything here is thread-safe but {@link libbreaker.BreakerBuilder} and the other builders.
 */
package libbreaker;
