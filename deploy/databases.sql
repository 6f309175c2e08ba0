-- Runs once, on a new volume. Playcall and Temporal each get a user that cannot open the other's databases.
\getenv playcall_password PLAYCALL_DB_PASSWORD
\getenv temporal_password TEMPORAL_DB_PASSWORD

CREATE USER playcall PASSWORD :'playcall_password';
CREATE USER temporal PASSWORD :'temporal_password';
CREATE DATABASE playcall OWNER playcall;
CREATE DATABASE temporal OWNER temporal;
CREATE DATABASE temporal_visibility OWNER temporal;
REVOKE CONNECT ON DATABASE playcall, temporal, temporal_visibility FROM PUBLIC;
