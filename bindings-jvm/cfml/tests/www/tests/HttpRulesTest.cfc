component extends="Suite" {

	function testTheRulesAreTheCores() {
		var rules = new lib.HttpRules();
		same( [ 503, "429", 404, 200 ].map( ( status ) => rules.isFailure( status ) ), [ true, true, false, false ] );
		same( [ rules.mayRetry( "get" ), rules.mayRetry( "POST" ) ], [ true, false ] );
		same( [ rules.mayRetry( "POST", "yes" ), rules.mayRetry( method="PUT", canResendBody=false ) ], [ true, false ] );
		same( [ 120, "2", "", "soon" ].map( ( header ) => rules.retryAfter( header ) ), [ 120000, 2000, 0, 0 ] );
		same( rules.breakerName( "https://ann:secret@example.com/prices" ), "https://example.com" );
	}

}
