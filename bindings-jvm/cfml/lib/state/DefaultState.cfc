/** libbreaker's own circuit, with the "coldfusion" preset unless the options name another, such as "adaptive". */
component implements="ICircuitBreakerState" {

	/**
	 * @failedRequestThreshold Failures in a row, or within the timer's length, that open the circuit (10).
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
		variables.errors = new jvm.Errors();
		variables.openCalls = bridge.make( "libbreaker.CfmlOpenCalls" );
		variables.id = createUUID();
		if ( structKeyExists( options, "store" ) && !structKeyExists( options, "name" ) ) {
			throw( type="CircuitBreakerConfig", message="store needs a name too, since breakers of the same name act together." );
		}
		var given = arguments;
		// Internal, and public only so that States.cfc can read it.
		this._hasNoTimer = ( arguments.timerDurationInMilliseconds ?: 1 ) == 0;
		try {
			var registry = bridge.makeRegistry();
			variables.breaker = bridge.build( ( builder ) => setArguments( builder, given ), options.name ?: "default", registry );
			breaker.configure( bridge.consumer( ( builder ) => setOptions( builder, options ) ) );
			openOnFailuresInARow( options );
			// It joins last, or the line above could read an operator's override and keep that for good.
			if ( structKeyExists( options, "store" ) ) {
				registry.configure( { "store": options.store } );
			}
		} catch ( any error ) {
			throw( object=errors.translate( error ) );
		}
		// The engine takes milliseconds over its first call of a Java method, which would come out of a short open period.
		breaker.state().toString();
		variables.zeroTimer = bridge.make( "libbreaker.CfmlZeroTimer", [ breaker ] );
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
		awaitTimerOfZero();
		var snapshot = breaker.snapshot();
		return snapshot.state().toString() == "half_open" && !snapshot.retryAfter().isPresent();
	}

	public string function getSummary() {
		return breaker.summary();
	}

	/** Also ends the calls that trackRequestStart() began. */
	public void function reset() {
		breaker.reset();
		openCalls.ignoreAll();
	}

	/** Throws CircuitBreakerOpen if the call may not run. */
	public any function trackRequestStart() {
		return { issuer: id, number: openCalls.add( start() ) };
	}

	public void function trackRequestSuccess( required any requestToken ) {
		settle( requestToken, ( permit ) => permit.success() );
	}

	public void function trackRequestFailure( required any requestToken, required any error ) {
		var exception = errors.toJava( error );
		settle( requestToken, ( permit ) => permit.failure( exception ) );
	}

	public void function trackRequestIgnored( required any requestToken ) {
		settle( requestToken, ( permit ) => permit.ignore() );
	}

	public void function trackRequestFallback( required any error ) {
		breaker.recordFallback( errors.toJava( error ) );
	}

	private any function start() {
		awaitTimerOfZero();
		try {
			return breaker.start();
		} catch ( any error ) {
			throw( object=errors.translate( error ) );
		}
	}

	private void function settle( required any token, required any outcome ) {
		var isOurs = isStruct( token ) && structKeyExists( token, "issuer" ) && id.equals( token.issuer );
		var permit = isOurs ? openCalls.take( token.number ) : permitForForeignToken();
		if ( !isNull( local.permit ) ) {
			outcome( permit );
		}
	}

	/** That of the oldest open call, or else of a call that starts now. There is none if that call is refused. */
	private any function permitForForeignToken() {
		var oldest = openCalls.takeOldest();
		try {
			return isNull( local.oldest ) ? start() : oldest;
		} catch ( CircuitBreakerOpen rejection ) {
			return;
		}
	}

	private void function awaitTimerOfZero() {
		if ( this._hasNoTimer ) {
			zeroTimer.await();
		}
	}

	private void function setArguments( required any builder, required struct given ) {
		var options = given.options;
		builder.option( "preset", "coldfusion" );
		var thresholds = { failure_count: "failedRequestThreshold", max_concurrent: "activeRequestThreshold" };
		for ( var key in thresholds ) {
			if ( structKeyExists( given, thresholds[ key ] ) ) {
				// People write "never" as any large number, and a billion is one that every count accepts.
				builder.number( lCase( key ), javaCast( "double", min( given[ thresholds[ key ] ], 1000000000 ) ) );
			}
		}
		if ( this._hasNoTimer ) {
			// The nearest that the options come to a circuit in which every call is a health check.
			builder.option( "window", "1ms" ).option( "open_for", "1ms" ).option( "probes", "100" );
		} else if ( structKeyExists( given, "timerDurationInMilliseconds" ) ) {
			var timer = javaCast( "double", given.timerDurationInMilliseconds );
			builder.number( "window", timer ).number( "open_for", timer );
		}
		if ( structKeyExists( options, "ignore" ) ) {
			builder.ignore( bridge.errorPredicate( matcherOf( options.ignore ) ) );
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

	/** On thin traffic the window never holds enough failures. This comes last, since the options may set failure_count. */
	private void function openOnFailuresInARow( required struct options ) {
		var isGiven = ( key ) => reReplace( key, "[_-]", "", "all" ) == "consecutiveFailures" && structKeyExists( options, key );
		var count = breaker.snapshot().options().get( "failureCount" );
		if ( isNumeric( local.count ?: "" ) && !arraySome( structKeyArray( options ), isGiven ) ) {
			breaker.configure( bridge.consumer( ( builder ) => builder.number( "consecutive_failures", javaCast( "double", count ) ) ) );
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
