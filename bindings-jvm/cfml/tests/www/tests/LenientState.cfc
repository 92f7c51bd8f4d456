component extends="lib.state.DefaultState" {

	public void function trackRequestFailure( required any requestToken, required any error ) {
		if ( error.type == "Greeter.Refused" ) {
			super.trackRequestSuccess( requestToken );
		} else {
			super.trackRequestFailure( requestToken, error );
		}
	}

}
