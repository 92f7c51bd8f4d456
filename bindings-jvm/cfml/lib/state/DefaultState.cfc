/** libbreaker's own circuit, with the "coldfusion" preset. */
component implements="ICircuitBreakerState" {

	/**
	 * @failedRequestThreshold Failures within the timer's length that open the circuit (10).
	 * @activeRequestThreshold Calls that may run at once (10).
	 * @timerDurationInMilliseconds How long a failure counts, and how long the circuit stays open (60000).
	 * @monitor An ICircuitBreakerMonitor.
	 * @options Any of libbreaker's options, which override the above, and name, ignore, store and clock.
	 */
	public any function init(
		numeric failedRequestThreshold,
		numeric activeRequestThreshold,
		numeric timerDurationInMilliseconds,
		any monitor,
		struct options = {}
	) {
		variables.bridge = new jvm.Bridge();
		variables.id = createUUID();
		if ( structKeyExists( options, "store" ) && !structKeyExists( options, "name" ) ) {
			throw( type="CircuitBreakerConfig", message="store needs a name too, since breakers of the same name act together." );
		}
		var given = arguments;
		try {
			variables.breaker = bridge.build(
				( builder ) => setArguments( builder, given ),
				options.name ?: "default",
				matcherOf( options.ignore ?: [] ),
				options.store ?: javaCast( "null", "" )
			);
			breaker.configure( bridge.consumer( ( builder ) => setOptions( builder, options ) ) );
		} catch ( any error ) {
			throw( object=bridge.translate( error ) );
		}
		return this;
	}

	/** The libbreaker.Breaker underneath, for snapshot(), trip() and the rest of the Java API. */
	public any function getJavaBreaker() {
		return breaker;
	}

	public boolean function isClosed() {
		return breaker.state().toString() == "closed";
	}

	public boolean function isOpened() {
		return !isClosed();
	}

	public boolean function canPerformHealthCheck() {
		var snapshot = breaker.snapshot();
		return snapshot.state().toString() == "half_open" && !snapshot.retryAfter().isPresent();
	}

	public string function getSummary() {
		return breaker.summary();
	}

	public void function reset() {
		breaker.reset();
	}

	/** Throws CircuitBreakerOpen if the call may not run. */
	public any function trackRequestStart() {
		try {
			return { issuer: id, permit: breaker.start() };
		} catch ( any error ) {
			throw( object=bridge.translate( error ) );
		}
	}

	public void function trackRequestSuccess( required any requestToken ) {
		settle( requestToken, ( permit ) => permit.success() );
	}

	public void function trackRequestFailure( required any requestToken, required any error ) {
		settle( requestToken, ( permit ) => permit.failure( bridge.toJava( error ) ) );
	}

	public void function trackRequestIgnored( required any requestToken ) {
		settle( requestToken, ( permit ) => permit.ignore() );
	}

	public void function trackRequestFallback( required any error ) {
		breaker.recordFallback( bridge.toJava( error ) );
	}

	private void function settle( required any token, required any outcome ) {
		var isOurs = isStruct( token ) && structKeyExists( token, "issuer" ) && id.equals( token.issuer );
		try {
			outcome( isOurs ? token.permit : trackRequestStart().permit );
		} catch ( CircuitBreakerOpen rejection ) {
			// A foreign token stands for a call that starts now, and that call was refused: it has no outcome.
		}
	}

	private void function setArguments( required any builder, required struct given ) {
		var options = given.options;
		builder.option( "preset", "coldfusion" );
		var keys = {
			failure_count: "failedRequestThreshold",
			max_concurrent: "activeRequestThreshold",
			window: "timerDurationInMilliseconds",
			open_for: "timerDurationInMilliseconds"
		};
		for ( var key in keys ) {
			if ( structKeyExists( given, keys[ key ] ) ) {
				builder.number( lCase( key ), javaCast( "double", given[ keys[ key ] ] ) );
			}
		}
		if ( structKeyExists( given, "monitor" ) ) {
			builder.monitor( bridge.implement( "libbreaker.Monitor", given.monitor ) );
		}
		if ( structKeyExists( options, "clock" ) ) {
			if ( !isStruct( options.clock ) || !structKeyExists( options.clock, "getJavaClock" ) ) {
				throw( type="CircuitBreakerConfig", message="clock must be a ManualClock." );
			}
			builder.clock( options.clock.getJavaClock() );
		}
	}

	/** These go in a layer of their own, so that they may repeat a key that an argument set. */
	private void function setOptions( required any builder, required struct options ) {
		for ( var key in options ) {
			if ( !structKeyExists( options, key ) || listFindNoCase( "name,ignore,store,clock", key ) ) {
				continue;
			}
			var value = options[ key ];
			if ( !isSimpleValue( value ) ) {
				throw( type="CircuitBreakerConfig", message="#key# must be text, a number or a boolean." );
			}
			// Numbers from a form or a settings file arrive as text, which CFML does not tell apart.
			if ( isNumeric( value ) ) {
				builder.number( key, javaCast( "double", value ) );
			} else {
				builder.option( key, toString( value ) );
			}
		}
	}

	private any function matcherOf( required any ignore ) {
		if ( bridge.isFunction( ignore ) ) {
			return ignore;
		}
		if ( !isArray( ignore ) ) {
			throw( type="CircuitBreakerConfig", message="ignore must be an array of error types, or a function." );
		}
		// As in a catch, "Gateway" also matches "Gateway.Down".
		return ( error ) => arraySome( ignore, ( type ) => findNoCase( type & ".", error.type & "." ) == 1 );
	}

}
