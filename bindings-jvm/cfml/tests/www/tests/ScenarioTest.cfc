// Replays through DefaultState the scenarios of the "coldfusion" preset, and those of synchronous calls.
component extends="Suite" {

	function testPresetScenarios() {
		var scenarios = read( "presets.json" ).filter( ( scenario ) => ( scenario.options.preset ?: "" ) == "coldfusion" );
		same( scenarios.len() > 0, true );
		scenarios.each( ( scenario ) => replay( scenario ) );
	}

	function testCallScenarios() {
		var scenarios = read( "calls.json" ).filter( ( scenario ) => ( scenario.sync ?: false ) && scenario.steps.every( isExpressible ) );
		same( scenarios.len() >= 14, true );
		scenarios.each( ( scenario ) => replay( scenario ) );
	}

	function testInjectionScenarios() {
		var scenarios = read( "injection.json" ).filter( ( scenario ) => scenario.sync ?: false );
		same( scenarios.len() >= 7, true );
		scenarios.each( ( scenario ) => replay( scenario ) );
	}

	function testAWrongExpectationFails() {
		var call = { execute: "a", attempts: [ "success" ] };
		for ( var step in [
			{ state: "open" }, { rejected: "open" }, { events: [ "opened" ] }, { snapshot: { failures: 1 } }, { dance: true },
			{ expect: "a", status: "failed" }, { expect: "a", began: [] }, { execute: "b", attempts: [ "dance" ] }
		] ) {
			same( errorOf( () => replay( { name: "wrong", options: {}, steps: [ call, step ] } ) ).type, "Assertion" );
		}
	}

	private function read( file ) {
		return deserializeJSON( fileRead( expandPath( file ), "utf-8" ) );
	}

	// CFML has no fail_if, and its errors cannot ask for a wait. A call's timeout is set on the breaker, where it cannot be 0.
	private function isExpressible( step ) {
		var attempts = step.attempts ?: [];
		return !attempts.find( "bad_value" ) && !( attempts.find( "failure" ) && step.keyExists( "retry_after" ) ) && ( step.timeout ?: 1 ) > 0;
	}

	private function replay( scenario ) {
		var run = { clock: new lib.ManualClock(), tokens: {}, calls: {}, events: [] };
		run.injects = scenario.options.keyArray().some( ( key ) => key.startsWith( "inject_" ) );
		// The scenarios know neither the preset nor the rule that DefaultState adds by itself.
		var options = { "preset": "off", "consecutive_failures": "off", ignore: [ "Ignored" ], clock: run.clock };
		run.state = new lib.state.DefaultState(
			monitor={ logOpened: () => run.events.append( "opened" ), logClosed: () => run.events.append( "closed" ) },
			options=options.append( scenario.options )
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
			run.clock.advance( max( 0, step.at - timeOf( run ) ) );
		} else if ( step.keyExists( "execute" ) ) {
			run.calls[ step.execute ] = execute( run, breaker, step );
		} else if ( step.keyExists( "expect" ) ) {
			for ( var field in step.keyArray().filter( ( key ) => key != "expect" ) ) {
				same( run.calls[ step.expect ][ field ] ?: "none", step[ field ] );
			}
		} else if ( step.keyExists( "snapshot" ) ) {
			var snapshot = state.getJavaBreaker().snapshot();
			for ( var field in step.snapshot ) {
				var getter = reReplace( lCase( field ), "_(.)", "\u\1", "all" );
				same( toString( invoke( snapshot, getter, [] ) ), toString( step.snapshot[ field ] ) );
			}
		} else if ( step.keyExists( "configure" ) ) {
			configure( state, step.configure );
		} else if ( step.keyArray().findNoCase( "trip" ) ) {
			trip( state, step.trip ?: "" );
		} else if ( step.keyExists( "start" ) ) {
			run.tokens[ step.start ] = state.trackRequestStart();
		} else if ( step.keyExists( "success" ) ) {
			state.trackRequestSuccess( run.tokens[ step.success ] );
		} else if ( step.keyExists( "failure" ) ) {
			state.trackRequestFailure( run.tokens[ step.failure ], errorOf( failing ) );
		} else if ( ( step.call ?: "" ) == "success" && run.injects ) {
			// The step means a permit, and only here would a whole call differ from one.
			state.trackRequestSuccess( state.trackRequestStart() );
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

	private function execute( run, breaker, step ) {
		var call = { began: [] };
		var target = function() {
			call.began.append( timeOf( run ) );
			return attempt( run, breaker, step, call.began.len() );
		};
		if ( step.keyExists( "timeout" ) ) {
			configure( run.state, { timeout: step.timeout & "ms" } );
		}
		var given = { target: target };
		given.append( step.keyExists( "fallback" ) ? { fallback: "fallback" } : {} );
		given.append( step.keyExists( "retries" ) ? { retries: step.retries } : {} );
		try {
			call.status = breaker.execute( argumentCollection=given );
		} catch ( Assertion error ) {
			rethrow;
		} catch ( CircuitBreakerOpen error ) {
			call.append( { status: call.began.len() ? "failed" : "rejected", reason: error.errorCode } );
		} catch ( CircuitBreakerInjected error ) {
			call.append( { status: "failed", error: "injected" } );
		} catch ( CircuitBreakerTimeout error ) {
			call.status = "timed_out";
		} catch ( any error ) {
			call.append( { status: "failed", error: val( error.message ) } );
		}
		call.ended = timeOf( run );
		return call;
	}

	private function attempt( run, breaker, step, number ) {
		switch ( step.attempts[ min( number, step.attempts.len() ) ] ) {
			case "success":
				return "ok";
			case "failure":
				throw( type="Failed", message=number );
			case "ignore":
				throw( type="Ignored", message=number );
			case "late_failure":
				run.clock.advance( step.timeout );
				throw( type="Failed", message=number );
			case "refused":
				var other = new lib.state.DefaultState( options={ mode: step.keyExists( "retry_after" ) ? "enforce" : "force_open" } );
				if ( step.keyExists( "retry_after" ) ) {
					trip( other, step.retry_after & "ms" );
				}
				return new lib.CircuitBreaker( other ).execute( () => "ran" );
			case "nested":
				return breaker.execute( () => "ok" );
		}
		throw( type="Assertion", message="unknown attempt" );
	}

	private function timeOf( run ) {
		return val( run.clock.getJavaClock().now().toMillis() );
	}

	private function configure( state, options ) {
		state.getJavaBreaker().configure( new lib.state.jvm.Bridge().consumer( function( builder ) {
			options.each( ( key, value ) => builder.option( key, toString( value ) ) );
		} ) );
	}

	// The period is in whole seconds or milliseconds, or empty.
	private function trip( state, period ) {
		if ( period == "" ) {
			return state.getJavaBreaker().trip();
		}
		var milliseconds = val( period ) * ( period.endsWith( "ms" ) ? 1 : 1000 );
		state.getJavaBreaker().trip( createObject( "java", "java.time.Duration" ).ofMillis( javaCast( "long", milliseconds ) ) );
	}

}
