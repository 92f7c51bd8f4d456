component extends="Suite" {

	function testTheTimerIsBothWindowAndOpenPeriod() {
		var clock = new lib.ManualClock();
		var state = new lib.state.DefaultState( 2, 10, 500, new lib.state.monitor.NoOpMonitor(), { clock: clock } );
		var breaker = new lib.CircuitBreaker( state );
		breaker.execute( failing, "" );
		clock.advance( 500 );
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

	function testAForeignTokenIsACallThatEndedAtOnce() {
		var state = new lib.state.DefaultState( 3 );
		var other = new lib.state.DefaultState( 1, 1 );
		var error = errorOf( failing );
		state.trackRequestSuccess( 0 );
		state.trackRequestFailure( 0, error );
		state.trackRequestFailure( other.trackRequestStart(), error );
		same( state.isClosed(), true );
		state.trackRequestFailure( {}, error );
		same( state.isOpened(), true );
		state.trackRequestSuccess( "late" );
		same( state.isOpened(), true );
		state.reset();
		same( state.isClosed(), true );
	}

	function testATokenSettlesOnce() {
		var state = new lib.state.DefaultState( 2 );
		var token = state.trackRequestStart();
		state.trackRequestFailure( token, errorOf( failing ) );
		state.trackRequestFailure( token, errorOf( failing ) );
		same( state.isClosed(), true );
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
