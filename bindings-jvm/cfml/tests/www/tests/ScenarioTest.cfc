// Replays the scenarios of the "coldfusion" preset through DefaultState.
component extends="Suite" {

	function testScenarios() {
		var scenarios = deserializeJSON( fileRead( expandPath( "presets.json" ), "utf-8" ) )
			.filter( ( scenario ) => scenario.options.preset == "coldfusion" );
		same( scenarios.len() > 0, true );
		scenarios.each( ( scenario ) => replay( scenario ) );
	}

	function testAWrongExpectationFails() {
		for ( var step in [ { state: "open" }, { rejected: "open" }, { events: [ "opened" ] }, { dance: true } ] ) {
			same( errorOf( () => replay( { name: "wrong", options: {}, steps: [ step ] } ) ).type, "Assertion" );
		}
	}

	private function replay( scenario ) {
		var run = { clock: new lib.ManualClock(), now: 0, tokens: {}, events: [] };
		run.state = new lib.state.DefaultState(
			monitor={ logOpened: () => run.events.append( "opened" ), logClosed: () => run.events.append( "closed" ) },
			options=scenario.options.copy().append( { clock: run.clock } )
		);
		for ( var step in scenario.steps ) {
			try {
				for ( var i = 1; i <= ( step.times ?: 1 ); i++ ) {
					take( run, step );
				}
			} catch ( any error ) {
				throw( type=error.type, message="#scenario.name#, at #serializeJSON( step )#: #error.message#" );
			}
		}
	}

	private function take( run, step ) {
		var state = run.state;
		var breaker = new lib.CircuitBreaker( state );
		if ( step.keyExists( "at" ) ) {
			run.clock.advance( step.at - run.now );
			run.now = step.at;
		} else if ( step.keyExists( "start" ) ) {
			run.tokens[ step.start ] = state.trackRequestStart();
		} else if ( step.keyExists( "success" ) ) {
			state.trackRequestSuccess( run.tokens[ step.success ] );
		} else if ( step.keyExists( "failure" ) ) {
			state.trackRequestFailure( run.tokens[ step.failure ], errorOf( failing ) );
		} else if ( ( step.call ?: "" ) == "success" ) {
			same( breaker.execute( () => "ran" ), "ran" );
		} else if ( ( step.call ?: "" ) == "failure" ) {
			same( errorOf( () => breaker.execute( failing ) ).type, "Gateway.Down" );
		} else if ( step.keyExists( "rejected" ) ) {
			var error = errorOf( () => breaker.execute( () => "ran" ) );
			same( [ error.type, error.errorCode ], [ "CircuitBreakerOpen", step.rejected ] );
			if ( step.keyArray().findNoCase( "retry_after" ) ) {
				var wait = state.getJavaBreaker().snapshot().retryAfter();
				same( wait.isPresent() ? wait.get().toMillis() : "none", step.retry_after ?: "none" );
			}
		} else if ( step.keyExists( "state" ) ) {
			same( [ breaker.isClosed(), breaker.isOpened() ], [ step.state == "closed", step.state != "closed" ] );
		} else if ( step.keyExists( "events" ) ) {
			same( run.events, step.events );
			run.events = [];
		} else {
			throw( type="Assertion", message="unknown step" );
		}
	}

}
