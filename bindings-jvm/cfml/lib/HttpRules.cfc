/** What HTTP means to a breaker, for a target that uses cfhttp. */
component {

	variables.bridge = new state.jvm.Bridge();

	/** Whether a response with this status counts against the server: 408, 429 and 500 to 599 do. */
	public boolean function isFailure( required numeric status ) {
		return ask( "isFailure", [ javaCast( "int", status ) ] );
	}

	/** Whether a request may be sent a second time. */
	public boolean function mayRetry( required string method, boolean hasIdempotencyKey = false, boolean canResendBody = true ) {
		return ask( "mayRetry", [ javaCast( "string", method ), javaCast( "boolean", hasIdempotencyKey ), javaCast( "boolean", canResendBody ) ] );
	}

	/** The milliseconds that a Retry-After header asks for, or 0 if it is empty or malformed. */
	public numeric function retryAfter( required string header ) {
		var wait = ask( "retryAfter", [ javaCast( "string", header ) ] );
		return wait.isPresent() ? wait.get().toMillis() : 0;
	}

	/** The name that the adapters give the breaker for a URL: its origin, without credentials. */
	public string function breakerName( required string address ) {
		return ask( "breakerName", [ javaCast( "string", address ) ] );
	}

	private any function ask( required string rule, required array values ) {
		for ( var method in bridge.load( "libbreaker.HttpRules" ).getMethods() ) {
			if ( method.getName() == rule ) {
				return method.invoke( javaCast( "null", "" ), values );
			}
		}
	}

}
