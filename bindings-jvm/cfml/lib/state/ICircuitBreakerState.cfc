/**
 * Decides whether a CircuitBreaker lets calls through. One breaker makes its calls to a state one at a time.
 *
 * A state may also have trackRequestIgnored( requestToken ), for a call that says nothing about the dependency.
 * Without it, such a call is reported as a success.
 */
interface {

	public boolean function isClosed();

	public boolean function isOpened();

	/** While the state is opened, a call runs only if this is true. */
	public boolean function canPerformHealthCheck();

	/** Becomes the extendedInfo of a CircuitBreakerOpen error. */
	public string function getSummary();

	public void function reset();

	/** Returns a token of any type, which comes back with the call's outcome. */
	public any function trackRequestStart();

	public void function trackRequestSuccess( required any requestToken );

	public void function trackRequestFailure( required any requestToken, required any error );

	/** A fallback stood in for this error, so the application will not see it. */
	public void function trackRequestFallback( required any error );

}
