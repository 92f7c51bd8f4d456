/**
 * Internal. Runs whole calls through a Java breaker, which calls back apply() for an attempt and accept() for the fallback.
 *
 * Each CFML function between the caller and the target makes the target's errors dearer, so there are as few as can be.
 */
component {

	public any function init( required any breaker, boolean hasNoTimer = false ) {
		variables.errors = new Errors();
		var steps = createDynamicProxy( this, [ "java.util.function.Function", "java.util.function.Consumer" ] );
		variables.javaHalf = new Bridge().make( "libbreaker.CfmlRunner", [ breaker, steps, steps, javaCast( "boolean", hasNoTimer ) ] );
		return this;
	}

	/** @given The arguments of execute(), which may have a fallback and retries. */
	public any function run( required any action, required struct given ) {
		// The value stays in here, since an engine converts whatever crosses into Java.
		var call = { action: action, given: given };
		var ending = structKeyExists( given, "retries" )
			? javaHalf.runWithRetries( call, structKeyExists( given, "fallback" ), toRetries( given.retries ) )
			: javaHalf.run( call, structKeyExists( given, "fallback" ) );
		if ( !isNull( local.ending ) ) {
			var isTargets = structKeyExists( call, "failure" ) && ending.equals( call.failure );
			// The tag costs less than the function.
			throw object=isTargets ? call.caught : errors.toThrowable( ending );
		}
		if ( structKeyExists( call, "value" ) ) {
			return call.value;
		}
	}

	/** Returns the exception with which the target failed, or nothing. */
	public any function apply( any call ) {
		var action = call.action;
		try {
			call.value = action();
		} catch ( any error ) {
			call.caught = error.getPageException();
			call.failure = errors.behind( call.caught, error.type );
			return call.failure;
		}
	}

	public void function accept( any call ) {
		var fallback = call.given.fallback;
		call.value = isClosure( fallback ) || isCustomFunction( fallback ) ? fallback() : fallback;
	}

	/** The jar checks the number. */
	private any function toRetries( required any retries ) {
		if ( !isNumeric( retries ) ) {
			throw( type="CircuitBreakerArgument", message="retries must be a number." );
		}
		return javaCast( "double", retries );
	}

}
