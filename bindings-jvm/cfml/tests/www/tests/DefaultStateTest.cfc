component extends="Suite" {

	function testTheTimerIsBothWindowAndOpenPeriod() {
		var clock = new lib.ManualClock();
		var state = new lib.state.DefaultState( 2, 10, 500, new lib.state.monitor.NoOpMonitor(), { clock: clock } );
		var breaker = new lib.CircuitBreaker( state );
		breaker.execute( failing, "" );
		clock.advance( 500 );
		breaker.execute( () => "ends the run of failures" );
		breaker.execute( failing, "" );
		same( breaker.isClosed(), true );
		breaker.execute( failing, "" );
		clock.advance( 499 );
		same( state.canPerformHealthCheck(), false );
		clock.advance( 1 );
		same( [ breaker.isOpened(), state.canPerformHealthCheck() ], [ true, true ] );
		same( breaker.execute( () => state.canPerformHealthCheck() ), false );
		same( breaker.isClosed(), true );
	}

	function testFailuresInARowOpenHoweverFarApartTheyAre() {
		var clock = new lib.ManualClock();
		var breakers = [
			breakerWith( failedRequestThreshold=3, timerDurationInMilliseconds=200, options={ clock: clock } ),
			breakerWith( timerDurationInMilliseconds=200, options={ failureCount: 3, clock: clock } ),
			breakerWith( timerDurationInMilliseconds=200, options={ clock: clock } ),
			breakerWith( failedRequestThreshold=3, timerDurationInMilliseconds=200, options={ consecutiveFailures: 5, clock: clock } ),
			breakerWith( failedRequestThreshold=3, timerDurationInMilliseconds=200, options={ "consecutive_failures": "off", clock: clock } )
		];
		var openedAt = breakers.map( () => 0 );
		for ( var failures = 1; failures <= 12; failures++ ) {
			for ( var i = 1; i <= breakers.len(); i++ ) {
				breakers[ i ].execute( failing, "" );
				if ( !openedAt[ i ] && breakers[ i ].isOpened() ) {
					openedAt[ i ] = failures;
				}
			}
			clock.advance( 150 );
		}
		same( openedAt, [ 3, 3, 10, 5, 0 ] );
	}

	function testRareErrorsOfABusyServiceDoNotAddUp() {
		var clock = new lib.ManualClock();
		var breaker = breakerWith( failedRequestThreshold=3, timerDurationInMilliseconds=200, options={ clock: clock } );
		for ( var i = 1; i <= 20; i++ ) {
			breaker.execute( failing, "" );
			same( breaker.execute( () => "fine" ), "fine" );
			clock.advance( 150 );
		}
	}

	function testWithATimerOfZeroTheNextCallIsAHealthCheck() {
		for ( var options in [ {}, { clock: new lib.ManualClock() } ] ) {
			for ( var type in [ "lib.state.DefaultState", "LenientState" ] ) {
				var state = new "#type#"( failedRequestThreshold=1, timerDurationInMilliseconds=0, options=options );
				var breaker = new lib.CircuitBreaker( state );
				for ( var i = 1; i <= 20; i++ ) {
					same( errorOf( () => breaker.execute( failing ) ).type, "Gateway.Down" );
					same( breaker.isOpened(), true );
				}
				same( state.canPerformHealthCheck(), true );
				state.trackRequestFailure( state.trackRequestStart(), errorOf( failing ) );
				state.trackRequestSuccess( state.trackRequestStart() );
				same( breaker.isClosed(), true );
			}
		}
	}

	function testAHealthCheckThatOutlastsTheTimerStillCloses() {
		for ( var timer in [ 0, 20 ] ) {
			var clock = new lib.ManualClock();
			var breaker = breakerWith( failedRequestThreshold=1, timerDurationInMilliseconds=timer, options={ clock: clock } );
			breaker.execute( failing, "" );
			clock.advance( timer );
			breaker.execute( function() {
				clock.advance( 500 );
				same( breaker.isOpened(), true );
			} );
			same( breaker.isClosed(), true );
		}
	}

	function testATimerOfZeroLeavesALongerPeriodAlone() {
		var options = { openFor: "5s", clock: new lib.ManualClock() };
		var breaker = breakerWith( failedRequestThreshold=1, timerDurationInMilliseconds=0, options=options );
		breaker.execute( failing, "" );
		same( errorOf( () => breaker.execute( () => 1 ) ).type, "CircuitBreakerOpen" );
	}

	function testLargeThresholds() {
		for ( var threshold in [ 100001, 2147483647, 999999999999 ] ) {
			var state = new lib.state.DefaultState( threshold, threshold );
			same( new lib.CircuitBreaker( state ).execute( failing, "spare" ), "spare" );
			same( state.isClosed(), true );
			var options = state.getJavaBreaker().snapshot().options();
			for ( var key in [ "failureCount", "consecutiveFailures", "maxConcurrent" ] ) {
				same( options.get( key ) == min( threshold, 1000000000 ), true );
			}
		}
	}

	function testOptionsOverrideTheArguments() {
		var breaker = breakerWith( failedRequestThreshold=5, options={ failureCount: 1 } );
		breaker.execute( failing, "" );
		same( breaker.isOpened(), true );
	}

	function testABareDurationIsMilliseconds() {
		var clock = new lib.ManualClock();
		var state = new lib.state.DefaultState( failedRequestThreshold=1, options={ openFor: 250, clock: clock } );
		state.trackRequestFailure( 0, errorOf( failing ) );
		clock.advance( 249 );
		same( state.canPerformHealthCheck(), false );
		clock.advance( 1 );
		same( state.canPerformHealthCheck(), true );
	}

	function testRetries() {
		var attempts = 0;
		var breaker = breakerWith( options={ retries: 2, clock: new lib.ManualClock() } );
		same( breaker.execute( () => ++attempts < 3 ? failing() : "third time" ), "third time" );
	}

	function testIgnoredErrorsAreNotCounted() {
		for ( var ignore in [ [ "gateway.down" ], [ "Gateway" ], ( error ) => error.errorCode == "E7" ] ) {
			var breaker = breakerWith( failedRequestThreshold=1, options={ ignore: ignore } );
			same( errorOf( () => breaker.execute( failing, "spare" ) ).type, "Gateway.Down" );
			same( breaker.isClosed(), true );
			same( breaker.executeMethod( new Greeter(), "refuse", [], "spare" ), "spare" );
			same( breaker.isClosed(), false );
		}
	}

	function testBadOptions() {
		var error = errorOf( () => breakerWith( options={ openFro: "1s" } ) );
		same( error.type, "CircuitBreakerConfig" );
		holds( error.message, "open_for" );
		holds( errorOf( () => breakerWith( 0 ) ).message, "failure_count" );
		same( errorOf( () => breakerWith( 1, 1, -1 ) ).type, "CircuitBreakerConfig" );
		holds( errorOf( () => breakerWith( 1.5 ) ).message, "1.5" );
		same( errorOf( () => breakerWith( options={ window: [] } ) ).type, "CircuitBreakerConfig" );
		same( errorOf( () => breakerWith( options={ ignore: "Gateway" } ) ).type, "CircuitBreakerConfig" );
		same( errorOf( () => breakerWith( options={ clock: now() } ) ).type, "CircuitBreakerConfig" );
	}

	function testMonitors() {
		var lines = new lib.state.monitor.InMemoryMonitor();
		var counter = new lib.state.monitor.NoOpMonitor();
		for ( var monitor in [ lines, counter ] ) {
			var clock = new lib.ManualClock();
			var breaker = breakerWith( 1, 10, 100, monitor, { clock: clock } );
			breaker.execute( () => clock.advance( 7 ) );
			breaker.execute( failing, "" );
			clock.advance( 100 );
			errorOf( () => breaker.execute( failing ) );
			breaker.execute( failing, "" );
			clock.advance( 100 );
			breaker.execute( () => 1 );
		}
		same( lines.getEvents().map( ( line ) => listFirst( line, ":" ) ), [
			"Success in 7 ms", "Failure in 0 ms", "Opened", "Error Gateway.Down",
			"Failure in 0 ms", "Error CircuitBreakerOpen", "Success in 0 ms", "Closed"
		] );
		same( counter.getEventCount(), 8 );
	}

	function testAMonitorMayBePartialAndMayThrow() {
		var errors = [];
		var breaker = breakerWith( monitor={ logSuccess: failing, logError: ( error ) => errors.append( error.detail ) } );
		same( breaker.execute( () => "fine" ), "fine" );
		same( breaker.execute( failing, "spare" ), "spare" );
		same( errors, [ "tried twice" ] );
	}

	function testAFallbackTrackedByHandReachesTheMonitor() {
		var monitor = new lib.state.monitor.InMemoryMonitor();
		var state = new lib.state.DefaultState( monitor=monitor );
		state.trackRequestFallback( errorOf( failing ) );
		state.trackRequestFallback( { type: "Made", message: "by#chr( 10 )#hand" } );
		same( monitor.getEvents(), [ "Error Gateway.Down: no route", "Error Made: by hand" ] );
	}

}
