// A state as a user would write one. It has no lock, and notes each call made to it.
component implements="lib.state.ICircuitBreakerState" {

	this.opened = false;
	this.mayCheck = false;
	this.started = 0;
	this.calls = [];

	public boolean function isClosed() {
		return !this.opened;
	}

	public boolean function isOpened() {
		return this.opened;
	}

	public boolean function canPerformHealthCheck() {
		return this.mayCheck;
	}

	public string function getSummary() {
		return "#this.started# started";
	}

	public void function reset() {
		this.opened = false;
	}

	public any function trackRequestStart() {
		var number = this.started + 1;
		createObject( "java", "java.lang.Thread" ).yield();
		this.started = number;
		return { number: number };
	}

	public void function trackRequestSuccess( required any requestToken ) {
		this.calls.append( "success #requestToken.number#" );
	}

	public void function trackRequestFailure( required any requestToken, required any error ) {
		this.calls.append( "failure #requestToken.number# #error.type#" );
	}

	public void function trackRequestFallback( required any error ) {
		this.calls.append( "fallback #error.type#" );
	}

}
