/** Runs calls to a dependency, and rejects them while its state is opened. Share one between all requests. */
component {

	/** @state A lib.state.DefaultState, or any other ICircuitBreakerState. */
	public any function init( required any state ) {
		variables.state = arguments.state;
		variables.bridge = new state.jvm.Bridge();
		variables.breaker = new state.jvm.States().breakerFor( arguments.state );
		return this;
	}

	/**
	 * Calls a function that takes no arguments.
	 *
	 * @fallback A value, or a function that makes one, to return in place of a failure or a rejection.
	 */
	public any function execute( required any target, any fallback ) {
		if ( !bridge.isFunction( target ) ) {
			throw( type="CircuitBreakerArgument", message="target must be a function. To call a method, use executeMethod()." );
		}
		return run( target, arguments );
	}

	/** @methodArguments An array of positional arguments, or a struct of named ones. */
	public any function executeMethod( required any target, required string methodName, any methodArguments = [], any fallback ) {
		if ( !isArray( methodArguments ) && !isStruct( methodArguments ) ) {
			throw( type="CircuitBreakerArgument", message="methodArguments must be an array or a struct." );
		}
		var action = function() {
			return invoke( target, methodName, methodArguments );
		};
		// A misspelt name says nothing about the dependency, so the engine's error for it is raised outside the breaker.
		return lacksMethod( target, methodName ) ? action() : run( action, arguments );
	}

	/** True while half-open too. */
	public boolean function isOpened() {
		return variables.state.isOpened();
	}

	public boolean function isClosed() {
		return variables.state.isClosed();
	}

	private boolean function lacksMethod( required any target, required string name ) {
		return isInstanceOf( target, "Component" ) && !structKeyExists( target, name ) && !structKeyExists( target, "onMissingMethod" );
	}

	private any function run( required any action, required struct given ) {
		// The value stays on this side, since an engine converts whatever crosses into Java.
		var answer = {};
		var target = bridge.implement( "java.util.concurrent.Callable", {
			call: function() {
				answer.value = action();
			}
		} );
		try {
			if ( structKeyExists( given, "fallback" ) ) {
				breaker.execute( target, bridge.implement( "libbreaker.Fallback", {
					apply: function() {
						var fallback = given.fallback;
						answer.value = bridge.isFunction( fallback ) ? fallback() : fallback;
					}
				} ) );
			} else {
				breaker.execute( target );
			}
		} catch ( any error ) {
			throw( object=bridge.translate( error ) );
		}
		if ( structKeyExists( answer, "value" ) ) {
			return answer.value;
		}
	}

}
