/** Runs calls to a dependency, and rejects them while its state is opened. Share one between all requests. */
component {

	/**
	 * @state A lib.state.DefaultState, or any other ICircuitBreakerState.
	 * @circuitBreakerState Another name for that argument.
	 */
	public any function init( any state, any circuitBreakerState ) {
		if ( structKeyExists( arguments, "state" ) == structKeyExists( arguments, "circuitBreakerState" ) ) {
			throw( type="CircuitBreakerConfig", message="Pass one state, as state or as circuitBreakerState." );
		}
		variables.state = arguments.state ?: arguments.circuitBreakerState;
		variables.runner = new state.jvm.States().runnerFor( variables.state );
		return this;
	}

	/**
	 * Calls a function that takes no arguments.
	 *
	 * @fallback A value, or a function that makes one, to return in place of a failure or a rejection.
	 * @retries This call's own, in place of the state's option.
	 */
	public any function execute( required any target, any fallback, any retries ) {
		if ( !isClosure( target ) && !isCustomFunction( target ) ) {
			throw( type="CircuitBreakerArgument", message="target must be a function. To call a method, use executeMethod()." );
		}
		return runner.run( target, arguments );
	}

	/** @methodArguments An array of positional arguments, or a struct of named ones. */
	public any function executeMethod( required any target, required string methodName, any methodArguments = [], any fallback, any retries ) {
		if ( !isArray( methodArguments ) && !isStruct( methodArguments ) ) {
			throw( type="CircuitBreakerArgument", message="methodArguments must be an array or a struct." );
		}
		var action = function() {
			return invoke( target, methodName, methodArguments );
		};
		// A misspelt name says nothing about the dependency, so the engine's error for it is raised outside the breaker.
		return lacksMethod( target, methodName ) ? action() : runner.run( action, arguments );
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

}
