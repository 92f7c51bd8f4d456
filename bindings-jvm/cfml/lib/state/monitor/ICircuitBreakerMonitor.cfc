/** Hears what a DefaultState does. Several threads may call a monitor at once. */
interface {

	public void function logSuccess( required numeric durationInMilliseconds );

	public void function logFailure( required numeric durationInMilliseconds );

	/** The circuit is no longer closed. A failed health check does not repeat this. */
	public void function logOpened();

	public void function logClosed();

	/** A fallback stood in for this error, so the application will not see it. */
	public void function logError( required any error );

}
