/** Internal. The java.util.function.BiFunction through which Java calls a CFML function. */
component {

	public any function apply( any action, any parameters ) {
		return arguments.action( arguments.parameters );
	}

}
