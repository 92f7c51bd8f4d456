// Which errors count against the dependency, and what a rejection says of them.
component extends="Suite" {

	function testACallInsideAHealthCheckIsPartOfIt() {
		for ( var type in [ "lib.state.DefaultState", "LenientState" ] ) {
			var clock = new lib.ManualClock();
			var state = new "#type#"( failedRequestThreshold=1, timerDurationInMilliseconds=100, options={ clock: clock } );
			var breaker = new lib.CircuitBreaker( state );
			breaker.execute( failing, "" );
			clock.advance( 100 );
			same( errorOf( () => breaker.execute( () => breaker.execute( failing ) ) ).type, "Gateway.Down" );
			same( [ breaker.isOpened(), state.canPerformHealthCheck() ], [ true, false ] );
			clock.advance( 100 );
			same( breaker.execute( () => breaker.executeMethod( new Greeter(), "greet" ) ), "Hello, world" );
			same( breaker.isClosed(), true );
		}
	}

	function testACallOnAnotherThreadIsNoPartOfAHealthCheck() {
		var clock = new lib.ManualClock();
		var breaker = breakerWith( failedRequestThreshold=1, timerDurationInMilliseconds=100, options={ clock: clock } );
		var answers = [];
		breaker.execute( failing, "" );
		clock.advance( 100 );
		breaker.execute( () => inThreads( 1, () => answers.append( breaker.execute( () => "ran", "rejected" ) ) )() );
		same( answers, [ "rejected" ] );
	}

	function testAnotherBreakersRejectionIsNoFailure() {
		var innerState = new lib.state.DefaultState( options={ name: "inner", mode: "force_open" } );
		var inner = new lib.CircuitBreaker( innerState );
		var ways = [
			() => inner.execute( () => 1 ),
			() => innerState.trackRequestStart(),
			() => innerState.getJavaBreaker().start(),
			function() {
				try {
					inner.execute( () => 1 );
				} catch ( CircuitBreakerOpen error ) {
					rethrow;
				}
			},
			() => throw( object=errorOf( () => inner.execute( () => 1 ) ) )
		];
		for ( var type in [ "lib.state.DefaultState", "LenientState" ] ) {
			var state = new "#type#"( failedRequestThreshold=1, options={ name: "outer" } );
			var outer = new lib.CircuitBreaker( state );
			for ( var way in ways ) {
				holds( errorOf( () => outer.execute( way ) ).message, "inner" );
				same( outer.execute( way, "spare" ), "spare" );
				state.trackRequestFailure( state.trackRequestStart(), errorOf( way ) );
			}
			var error = errorOf( () => outer.execute( ways[ 1 ] ) );
			same( [ error.type, error.errorCode, error.extendedInfo ], [ "CircuitBreakerOpen", "open", innerState.getSummary() ] );
			same( totalsOf( state, "failures,successes,inFlight" ), [ 0, 0, 0 ] );
			same( outer.isClosed(), true );
		}
	}

	function testAnErrorThatOnlyHasARejectionsTypeIsAFailure() {
		var breaker = breakerWith( 1 );
		breaker.execute( () => throw( type="CircuitBreakerOpen", message="the dependency's own words" ), "" );
		same( breaker.isOpened(), true );
	}

	function testIgnoreSeesThroughTheWrappersOfFutures() {
		var failed = createObject( "java", "java.util.concurrent.CompletableFuture" ).init();
		failed.completeExceptionally( createObject( "java", "java.io.IOException" ).init( "no such file" ) );
		var breaker = breakerWith( failedRequestThreshold=1, options={ ignore: [ "java.io.IOException" ] } );
		for ( var target in [ () => failed.get(), () => failed.join() ] ) {
			same( errorOf( () => breaker.execute( target, "spare" ) ).type, errorOf( target ).type );
		}
		same( breaker.isClosed(), true );
	}

	function testALateErrorIsATimeoutWithRetriesAndTheFallback() {
		var clock = new lib.ManualClock();
		var state = new lib.state.DefaultState( options={ timeout: 100, retries: 1, clock: clock } );
		var breaker = new lib.CircuitBreaker( state );
		var late = function() {
			clock.advance( 100 );
			failing();
		};
		same( breaker.execute( late, "spare" ), "spare" );
		same( errorOf( () => breaker.execute( late ) ).type, "Gateway.Down" );
		same( totalsOf( state, "timeouts,retries,fallbacks" ), [ 4, 2, 1 ] );
	}

	function testALateValueStillReachesTheCaller() {
		var clock = new lib.ManualClock();
		var state = new lib.state.DefaultState( options={ timeout: 100, retries: 1, clock: clock } );
		var late = function() {
			clock.advance( 150 );
			return "late";
		};
		same( new lib.CircuitBreaker( state ).execute( late, "spare" ), "late" );
		same( totalsOf( state, "timeouts,retries" ), [ 1, 0 ] );
	}

	function testARejectionsCauseIsTheFailureThatOpenedTheCircuit() {
		var heard = [];
		for ( var given in [ {}, { monitor: { logError: ( error ) => heard.append( error ) } } ] ) {
			for ( var type in [ "lib.state.DefaultState", "LenientState" ] ) {
				var state = new "#type#"( argumentCollection=given.append( { failedRequestThreshold: 2 } ) );
				var breaker = new lib.CircuitBreaker( state );
				errorOf( () => breaker.execute( () => throw( "an earlier one" ) ) );
				errorOf( () => breaker.execute( failing ) );
				same( causeOf( errorOf( () => breaker.execute( () => 1 ) ) ), "no route" );
				same( causeOf( errorOf( () => state.trackRequestStart() ) ), "no route" );
				breaker.execute( () => 1, "spare" );
				state.reset();
				breaker.execute( () => 1 );
				state.getJavaBreaker().trip();
				same( causeOf( errorOf( () => breaker.execute( () => 1 ) ) ), "none" );
			}
		}
		same( heard.map( ( error ) => causeOf( error ) ), [ "no route", "no route" ] );
	}

	// Lucee 5 has no such key, so there the cause is only on the Java exception.
	private function causeOf( error ) {
		if ( val( server.lucee.version ) >= 6 ) {
			return error.cause.message ?: "none";
		}
		var cause = error.getPageException().getCause();
		return isNull( local.cause ) ? "none" : cause.getMessage();
	}

}
