/** Keeps a line of text for every event, without limit, so it suits tests and debugging. */
component implements="ICircuitBreakerMonitor" {

	variables.lines = createObject( "java", "java.util.concurrent.ConcurrentLinkedQueue" ).init();

	public any function init() {
		return this;
	}

	/** A copy of the lines, oldest first. */
	public array function getEvents() {
		var events = [];
		arrayAppend( events, lines.toArray(), true );
		return events;
	}

	public void function logSuccess( required numeric durationInMilliseconds ) {
		lines.add( "Success in #round( durationInMilliseconds )# ms" );
	}

	public void function logFailure( required numeric durationInMilliseconds ) {
		lines.add( "Failure in #round( durationInMilliseconds )# ms" );
	}

	public void function logOpened() {
		lines.add( "Opened" );
	}

	public void function logClosed() {
		lines.add( "Closed" );
	}

	public void function logError( required any error ) {
		lines.add( reReplace( "Error #error.type#: #error.message#", "[\r\n]+", " ", "all" ) );
	}

}
