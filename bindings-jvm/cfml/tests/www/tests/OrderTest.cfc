// Replays what order.json says of monitors and custom states.
//
// CFML has no listeners, storages, commands or snapshots, and gives a fallback no error, so those are not compared.
// A custom state's breaker takes no options, gives no permits, and is read by asking the state itself.
component extends="Suite" {

	function testOrder() {
		var scenarios = deserializeJSON( fileRead( expandPath( "order.json" ), "utf-8" ) ).filter(
			( scenario ) => scenario.keyExists( "monitor" ) || scenario.keyExists( "custom_state" ) && !scenario.custom_state.keyExists( "reads_breaker" )
		);
		same( scenarios.len() >= 7, true );
		scenarios.each( ( scenario ) => replay( scenario ) );
	}

	function testAWrongExpectationFails() {
		for ( var step in [ { log: [ "log_opened" ] }, { state: "open" }, { dance: true } ] ) {
			same( errorOf( () => replay( { name: "wrong", monitor: true, options: {}, steps: [ step ] } ) ).type, "Assertion" );
		}
		same( errorOf( () => replay( { name: "wrong", monitor: true, dance: true, options: {}, steps: [] } ) ).type, "Assertion" );
	}

	private function replay( scenario ) {
		same( scenario.keyArray().filter( ( key ) => !listFindNoCase( "name,sync,options,steps,monitor,custom_state", key ) ), [] );
		var run = { clock: new lib.ManualClock(), now: 0, lines: [], endings: {}, skipped: false, custom: scenario.keyExists( "custom_state" ) };
		run.write = ( line, error ) => run.lines.append( line & ( isNull( arguments.error ) ? "" : " error=" & numberOf( arguments.error ) ) );
		run.state = run.custom ? customState( run, scenario.custom_state ) : monitoredState( run, scenario.options );
		run.breaker = new lib.CircuitBreaker( run.state );
		for ( var step in scenario.steps ) {
			try {
				take( run, step );
			} catch ( any error ) {
				throw( type=error.type, message="#scenario.name#, at #serializeJSON( step )#: #error.message#" );
			}
		}
	}

	private function take( run, step ) {
		var outcome = step.call ?: ( step.keyExists( "execute" ) ? step.attempts.toList() : "" );
		if ( step.keyExists( "listen" ) || step.keyExists( "snapshot" ) ) {
			return;
		} else if ( run.custom && ( outcome == "ignore" || step.keyExists( "record_fallback" ) ) ) {
			run.skipped = true;
		} else if ( step.keyExists( "log" ) ) {
			same( run.lines, run.skipped ? [] : expressible( step.log ) );
			run.lines = [];
			run.skipped = false;
		} else if ( outcome == "success" || outcome == "failure" ) {
			run.endings[ step.execute ?: "" ] = execute( run, () => outcome == "success" ? "ok" : failing(), step.fallback ?: false );
		} else if ( step.keyExists( "expect" ) ) {
			same( run.endings[ step.expect ], step.status & ( step.keyExists( "error" ) ? " #step.error#" : "" ) );
		} else if ( step.keyExists( "rejected" ) ) {
			same( errorOf( () => run.breaker.execute( () => "ran" ) ).errorCode, step.rejected );
		} else if ( step.keyExists( "at" ) ) {
			run.clock.advance( step.at - run.now );
			run.now = step.at;
		} else if ( step.keyExists( "state" ) ) {
			same( run.breaker.isOpened(), step.state != "closed" );
		} else if ( step.keyExists( "reset" ) ) {
			run.state.reset();
		} else if ( step.keyExists( "record_fallback" ) ) {
			run.state.trackRequestFallback( errorOf( failing ) );
		} else {
			throw( type="Assertion", message="unknown step" );
		}
	}

	private function execute( run, target, fallback ) {
		var answer = function() {
			run.write( "run_fallback" );
			return fallback == "rethrows" ? failing() : "fallback";
		};
		try {
			return isBoolean( fallback ) && !fallback ? run.breaker.execute( target ) : run.breaker.execute( target, answer );
		} catch ( any error ) {
			return "failed " & numberOf( error );
		}
	}

	private function expressible( lines ) {
		return lines
			.filter( ( line ) => reFind( "^(log_|track_|state_reset|run_fallback)", line ) > 0 )
			.map( ( line ) => line.startsWith( "run_fallback" ) ? "run_fallback" : line );
	}

	// These cases make no retries, so an attempt's error is always the first.
	private function numberOf( error ) {
		var names = { "Gateway.Down": "1", "CircuitBreakerOpen": "rejection" };
		return names[ error.type ] ?: error.type;
	}

	private function monitoredState( run, options ) {
		return new lib.state.DefaultState(
			monitor={
				logSuccess: () => run.write( "log_success" ),
				logFailure: () => run.write( "log_failure" ),
				logOpened: () => run.write( "log_opened" ),
				logClosed: () => run.write( "log_closed" ),
				logError: ( error ) => run.write( "log_error", error )
			},
			options=options.copy().append( { clock: run.clock, preset: "off" } )
		);
	}

	private function customState( run, spec ) {
		var counts = { failures: 0 };
		return {
			isOpened: () => counts.failures >= spec.opens_after,
			isClosed: () => counts.failures < spec.opens_after,
			canPerformHealthCheck: () => ( spec.throws ?: "" ) == "can_perform_health_check" ? failing() : false,
			getSummary: () => "custom",
			reset: function() {
				counts.failures = 0;
				run.write( "state_reset" );
			},
			trackRequestStart: function() {
				run.write( "track_start" );
				return "token";
			},
			trackRequestSuccess: () => run.write( "track_success" ),
			trackRequestFailure: function( token, error ) {
				counts.failures++;
				run.write( "track_failure", error );
			},
			trackRequestFallback: ( error ) => run.write( "track_fallback", error )
		};
	}

}
