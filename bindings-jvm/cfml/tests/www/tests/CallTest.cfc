component extends="Suite" {

	function testTheStateHasTwoNames() {
		var state = new lib.state.DefaultState( 1 );
		new lib.CircuitBreaker( circuitBreakerState=state ).execute( failing, "" );
		same( new lib.CircuitBreaker( state=state ).isOpened(), true );
		same( errorOf( () => new lib.CircuitBreaker() ).type, "CircuitBreakerConfig" );
		same( errorOf( () => new lib.CircuitBreaker( state=state, circuitBreakerState=state ) ).type, "CircuitBreakerConfig" );
	}

	function testTheTargetsValueComesBackAsItIs() {
		var order = { lines: [ 1 ] };
		breakerWith().execute( () => order ).lines.append( 2 );
		same( order.lines, [ 1, 2 ] );
		same( breakerWith().execute( () => new Greeter() ).greet(), "Hello, world" );
	}

	function testATargetWritesToThePage() {
		savecontent variable="local.page" {
			breakerWith().execute( () => writeOutput( "written" ) );
		}
		same( page, "written" );
	}

	function testATargetMayReturnNothing() {
		var breaker = breakerWith( 1 );
		same( isNull( breaker.execute( function() {}, "fallback" ) ), true );
		same( isNull( breaker.executeMethod( new Greeter(), "wave" ) ), true );
		same( breaker.isClosed(), true );
	}

	function testStaticFallbacks() {
		for ( var fallback in [ "text", "", 0, false, [], { a: 1 } ] ) {
			same( breakerWith().execute( failing, fallback ), fallback );
		}
	}

	function testAFallbackFunctionGetsNoArguments() {
		same( breakerWith().execute( failing, () => "given #arguments.len()#" ), "given 0" );
		same( breakerWith().execute( failing, new Greeter().greet ), "Hello, world" );
		same( isNull( breakerWith().execute( failing, function() {} ) ), true );
		same( breakerWith().execute( () => "fine", failing ), "fine" );
	}

	function testAFallbacksErrorReachesTheCallerUncounted() {
		var breaker = breakerWith( 2 );
		same( errorOf( () => breaker.execute( failing, new Greeter().refuse ) ).type, "Greeter.Refused" );
		same( breaker.isClosed(), true );
	}

	function testAFallbackMayMeetAnotherBreakersRejection() {
		var other = breakerWith( options={ name: "other", mode: "force_open" } );
		var error = errorOf( () => breakerWith().execute( failing, () => other.execute( () => 1 ) ) );
		same( error.type, "CircuitBreakerOpen" );
		holds( error.message, "other" );
	}

	function testExecuteMethod() {
		var breaker = breakerWith();
		var greeter = new Greeter();
		same( breaker.executeMethod( greeter, "greet" ), "Hello, world" );
		same( breaker.executeMethod( greeter, "greet", [ "Ada", "Hi" ] ), "Hi, Ada" );
		same( breaker.executeMethod( greeter, "greet", { greeting: "Hi" } ), "Hi, world" );
		same( breaker.executeMethod( greeter, "refuse", [], "spare" ), "spare" );
		same( breaker.executeMethod( target=greeter, methodName="refuse", fallback="spare" ), "spare" );
		same( breaker.executeMethod( createObject( "java", "java.lang.StringBuilder" ).init( "abc" ), "indexOf", [ "c" ] ), 2 );
	}

	function testAMistakeInTheCallIsNeitherCountedNorHidden() {
		var breaker = breakerWith( 1 );
		holds( errorOf( () => breaker.executeMethod( new Greeter(), "shout", [], "spare" ) ).message, "shout" );
		holds( errorOf( () => breaker.executeMethod( new Greeter(), "greet", "Ada", "spare" ) ).message, "methodArguments" );
		holds( errorOf( () => breaker.execute( "a value", "spare" ) ).message, "function" );
		same( breaker.isClosed(), true );
	}

	function testTheOriginalErrorIsRethrown() {
		var error = errorOf( () => breakerWith().execute( failing ) );
		same(
			[ error.type, error.message, error.detail, error.errorCode, error.extendedInfo ],
			[ "Gateway.Down", "no route", "tried twice", "E7", "more" ]
		);
		holds( error.tagContext[ 1 ].template, "Suite.cfc" );
		same( errorOf( () => breakerWith().execute( () => undefinedName ) ).type, "expression" );
		var parse = () => createObject( "java", "java.lang.Integer" ).parseInt( "x" );
		same( errorOf( () => breakerWith().execute( parse ) ).type, "java.lang.NumberFormatException" );
	}

	function testAnOpenCircuitRejectsWithItsSummary() {
		var state = new lib.state.DefaultState( failedRequestThreshold=2, options={ clock: new lib.ManualClock() } );
		var breaker = new lib.CircuitBreaker( state );
		breaker.execute( failing, "" );
		breaker.execute( failing, "" );
		var ran = false;
		var error = errorOf( () => breaker.execute( () => ran = true ) );
		same( [ error.type, ran, breaker.isOpened(), breaker.isClosed() ], [ "CircuitBreakerOpen", false, true, false ] );
		holds( error.extendedInfo, "open" );
		same( error.extendedInfo, state.getSummary() );
		same( breaker.execute( () => "live", "spare" ), "spare" );
	}

	function testAbortIsNoFailureAndFreesItsSlot() {
		var breaker = breakerWith( failedRequestThreshold=1, activeRequestThreshold=1, options={ retries: 2 } );
		var steps = [];
		inThreads( 1, () => {
			breaker.execute( function() {
				steps.append( "target" );
				abort;
			}, () => steps.append( "fallback" ) );
			steps.append( "after" );
		} )();
		same( steps, [ "target" ] );
		same( breaker.isClosed(), true );
	}

	function testParallelThreadsOpenTheCircuitAtCapacity() {
		var monitor = new lib.state.monitor.InMemoryMonitor();
		var breaker = breakerWith( activeRequestThreshold=3, monitor=monitor );
		var running = latch( 3 );
		var finish = latch( 1 );
		var join = inThreads( 3, () => breaker.execute( () => {
			running.countDown();
			await( finish );
		} ) );
		await( running );
		same( breaker.isOpened(), true );
		same( errorOf( () => breaker.execute( () => 1 ) ).type, "CircuitBreakerOpen" );
		finish.countDown();
		join();
		same( breaker.isClosed(), true );
		same( monitor.getEvents().filter( ( line ) => !line.startsWith( "Success" ) ), [ "Opened", "Closed" ] );
	}

}
