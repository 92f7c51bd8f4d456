<cfscript>
// Runs every function whose name starts with "test", in every *Test.cfc beside this page.
setting requestTimeout=600;
passed = 0;
failed = 0;
for ( file in directoryList( expandPath( "." ), false, "name", "*Test.cfc" ) ) {
	suite = createObject( "component", listFirst( file, "." ) );
	for ( test in getMetadata( suite ).functions.filter( ( f ) => f.name.startsWith( "test" ) ) ) {
		try {
			invoke( suite, test.name );
			passed++;
		} catch ( any error ) {
			failed++;
			writeOutput( "FAILED #file# #test.name#: #error.type#: #error.message##chr( 10 )#" );
			for ( frame in error.tagContext ) {
				writeOutput( "  #frame.template#:#frame.line##chr( 10 )#" );
			}
		}
	}
}
writeOutput( "Lucee #server.lucee.version#: #passed# passed, #failed# failed" );
if ( failed || !passed ) {
	header statusCode=500;
}
</cfscript>
