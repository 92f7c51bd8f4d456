/** Internal. Converts between CFML's errors and Java's exceptions. It throws none, since a throw is slow. */
component {

	variables.exceptions = createObject( "java", "lucee.loader.engine.CFMLEngineFactory" ).getInstance().getExceptionUtil();
	variables.casts = createObject( "java", "lucee.loader.engine.CFMLEngineFactory" ).getInstance().getCastUtil();

	/** The Java exception behind a caught error, or one made from a struct that looks like an error. */
	public any function toJava( required any error ) {
		if ( !isInstanceOf( error, "lucee.runtime.exp.CatchBlock" ) ) {
			return exceptions.createCustomTypeException( error.message ?: "", error.detail ?: "", "", error.type ?: "Application", "" );
		}
		return behind( error.getPageException(), error.type );
	}

	/** The Java exception that the engine's stands for, if the jar has to see it, as it must another breaker's rejection. */
	public any function behind( required any exception, required string type ) {
		switch ( type ) {
			case "CircuitBreakerOpen":
				var rejections = exception.getSuppressed();
				return arrayLen( rejections ) ? rejections[ 1 ] : exception;
			case "libbreaker.CircuitOpenException":
			case "libbreaker.RejectedException":
			case "libbreaker.CallTimeoutException":
			case "libbreaker.InjectedException":
			case "libbreaker.ConfigException":
			case "java.util.concurrent.ExecutionException":
			case "java.util.concurrent.CompletionException":
				return exception.getCause();
		}
		return exception;
	}

	/** What to throw for a Java exception. The jar's own get their CFML types. */
	public any function toThrowable( required any exception ) {
		switch ( exception.getClass().getName() ) {
			case "libbreaker.CircuitOpenException":
			case "libbreaker.RejectedException":
				var made = make( exception, "CircuitBreakerOpen", exception.reason().toString(), exception.summary() );
				made.addSuppressed( exception );
				return made;
			case "libbreaker.CallTimeoutException":
				return make( exception, "CircuitBreakerTimeout" );
			case "libbreaker.InjectedException":
				return make( exception, "CircuitBreakerInjected" );
			case "libbreaker.ConfigException":
				return make( exception, "CircuitBreakerConfig" );
		}
		return casts.toPageException( exception );
	}

	/** What a catch would give for a Java exception. */
	public any function toCaught( required any exception ) {
		return toThrowable( arguments.exception ).getCatchBlock( getPageContext().getConfig() );
	}

	/** What to throw for an error that was caught from the jar. */
	public any function translate( required any error ) {
		return toThrowable( toJava( error ) );
	}

	private any function make( required any exception, required string type, string code = "", string extendedInfo = "" ) {
		var made = exceptions.createCustomTypeException( exception.getMessage(), "", code, type, extendedInfo );
		var cause = exception.getCause();
		if ( !isNull( local.cause ) ) {
			made.initCause( cause );
		}
		return made;
	}

}
