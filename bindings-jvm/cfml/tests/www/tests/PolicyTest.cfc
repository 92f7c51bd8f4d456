// Injected trouble, a call's own retries and the adaptive preset.
component extends="Suite" {

	function testAnInjectedFailureHasATypeOfItsOwn() {
		var breaker = breakerWith( failedRequestThreshold=1, options={ name: "stock", injectFailureRate: 1 } );
		var error = errorOf( () => breaker.execute( () => "never runs" ) );
		same( error.type, "CircuitBreakerInjected" );
		holds( error.message, '"stock" injected this failure' );
		same( errorOf( () => breaker.execute( () => "never runs" ) ).type, "CircuitBreakerOpen" );
	}

	function testIgnoreAndTheMonitorKnowThatType() {
		var monitor = new lib.state.monitor.InMemoryMonitor();
		same( breakerWith( monitor=monitor, options={ injectFailureRate: "100%" } ).execute( () => "ran", "fallback" ), "fallback" );
		holds( monitor.getEvents().last(), "Error CircuitBreakerInjected" );
		var state = new lib.state.DefaultState( options={ injectFailureRate: 1, ignore: [ "CircuitBreakerInjected" ] } );
		same( errorOf( () => new lib.CircuitBreaker( state ).execute( () => "ran", "fallback" ) ).type, "CircuitBreakerInjected" );
		same( totalsOf( state, "ignored,failures" ), [ 1, 0 ] );
	}

	function testAMethodTakesRetriesToo() {
		var calls = 0;
		var target = { read: function() {
			calls++;
			failing();
		} };
		var breaker = breakerWith( options={ retryDelay: 0 } );
		same( breaker.executeMethod( target=target, methodName="read", fallback="none", retries="2" ), "none" );
		same( calls, 3 );
	}

	function testWrongRetriesAreRefusedWithNoCallOrFallback() {
		var state = new lib.state.DefaultState();
		var breaker = new lib.CircuitBreaker( state );
		for ( var retries in [ -1, 1.5, 1e12 ] ) {
			var error = errorOf( () => breaker.execute( target=failing, fallback="", retries=retries ) );
			same( error.type, "CircuitBreakerConfig" );
			holds( error.message, "retries" );
		}
		for ( var retries in [ "twice", [] ] ) {
			same( errorOf( () => breaker.execute( target=failing, retries=retries ) ).type, "CircuitBreakerArgument" );
		}
		same( totalsOf( state, "failures,fallbacks" ), [ 0, 0 ] );
	}

	function testTheAdaptivePresetLeavesNoneOfTheOriginalsDefaults() {
		var plain = new lib.state.jvm.Bridge().build( ( builder ) => builder.preset( "adaptive" ) );
		var state = new lib.state.DefaultState( options={ preset: "adaptive" } );
		var optionsOf = ( breaker ) => createObject( "java", "java.util.Objects" ).toString( breaker.snapshot().options().entrySet() );
		same( optionsOf( state.getJavaBreaker() ), optionsOf( plain ) );
		holds( optionsOf( plain ), "adaptiveCircuit=true" );
	}

	function testUnderThatPresetAnOutageOpensTheCircuitAndItClosesWithinSeconds() {
		var clock = new lib.ManualClock();
		var state = new lib.state.DefaultState( options={ preset: "adaptive", clock: clock } );
		var breaker = new lib.CircuitBreaker( state );
		for ( var i = 1; i <= 120 && breaker.isClosed(); i++ ) {
			breaker.execute( () => i <= 100 ? "fine" : failing(), "" );
			clock.advance( 50 );
		}
		holds( state.getSummary(), "failure_score" );
		for ( var i = 1; i <= 60; i++ ) {
			clock.advance( 50 );
			breaker.execute( () => "fine", "" );
		}
		same( breaker.isClosed(), true );
	}

	function testArgumentsThatAreGivenStillApplyUnderThatPreset() {
		var state = new lib.state.DefaultState( failedRequestThreshold=2, activeRequestThreshold=50, options={ preset: "adaptive" } );
		var options = state.getJavaBreaker().snapshot().options();
		same( [ "failureCount", "consecutiveFailures", "maxConcurrent" ].map( ( key ) => val( options.get( key ) ) ), [ 2, 2, 50 ] );
		same( [ options.get( "adaptiveLimit" ), options.get( "openAtCapacity" ) ], [ true, false ] );
	}

}
