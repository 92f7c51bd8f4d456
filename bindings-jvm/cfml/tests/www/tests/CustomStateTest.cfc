component extends="Suite" {

	function testAStateGetsItsTokensAndTheErrors() {
		var state = new CountingState();
		var breaker = new lib.CircuitBreaker( state );
		same( breaker.execute( () => "fine" ), "fine" );
		same( errorOf( () => breaker.execute( failing ) ).type, "Gateway.Down" );
		same( breaker.execute( failing, "spare" ), "spare" );
		same( state.calls, [ "success 1", "failure 2 Gateway.Down", "failure 3 Gateway.Down", "fallback Gateway.Down" ] );
	}

	function testAStateDecides() {
		var state = new CountingState();
		var breaker = new lib.CircuitBreaker( state );
		state.opened = true;
		var error = errorOf( () => breaker.execute( () => 1 ) );
		same( [ error.type, error.extendedInfo, breaker.isOpened() ], [ "CircuitBreakerOpen", "0 started", true ] );
		same( breaker.execute( () => 1, "spare" ), "spare" );
		state.mayCheck = true;
		same( breaker.execute( () => "checked" ), "checked" );
		same( state.calls, [ "fallback CircuitBreakerOpen", "success 1" ] );
	}

	function testOnlyTheStateOpensTheCircuit() {
		var breaker = new lib.CircuitBreaker( new CountingState() );
		for ( var i = 1; i <= 50; i++ ) {
			breaker.execute( failing, "" );
		}
		same( breaker.execute( () => "fine" ), "fine" );
	}

	function testCallsToAStateAreSerialised() {
		var state = new CountingState();
		var breaker = new lib.CircuitBreaker( state );
		inThreads( 4, () => {
			for ( var i = 1; i <= 50; i++ ) {
				breaker.execute( () => 1 );
			}
		} )();
		same( [ state.started, state.calls.len() ], [ 200, 200 ] );
	}

	function testAStateThatThrowsLosesNoResult() {
		var state = new CountingState();
		state.trackRequestSuccess = failing;
		same( new lib.CircuitBreaker( state ).execute( () => "fine" ), "fine" );
	}

	function testAnIncompleteStateIsRefused() {
		holds( errorOf( () => new lib.CircuitBreaker( new Greeter() ) ).message, "isClosed" );
	}

	function testASubclassOverridesWhatItLikes() {
		var breaker = new lib.CircuitBreaker( new LenientState( 1 ) );
		breaker.executeMethod( new Greeter(), "refuse", [], "" );
		same( breaker.isClosed(), true );
		breaker.execute( failing, "" );
		same( errorOf( () => breaker.execute( () => 1 ) ).type, "CircuitBreakerOpen" );
	}

	function testASubclassThatOverridesNothingKeepsItsOptions() {
		var attempts = 0;
		same( new lib.CircuitBreaker( new RetryingState() ).execute( () => ++attempts < 2 ? failing() : "again" ), "again" );
	}

}
