/** Counts events and keeps nothing else. */
component implements="ICircuitBreakerMonitor" {

	variables.count = createObject( "java", "java.util.concurrent.atomic.AtomicLong" ).init();

	public any function init() {
		return this;
	}

	public numeric function getEventCount() {
		return count.get();
	}

	public void function logSuccess( required numeric durationInMilliseconds ) {
		count.incrementAndGet();
	}

	public void function logFailure( required numeric durationInMilliseconds ) {
		count.incrementAndGet();
	}

	public void function logOpened() {
		count.incrementAndGet();
	}

	public void function logClosed() {
		count.incrementAndGet();
	}

	public void function logError( required any error ) {
		count.incrementAndGet();
	}

}
