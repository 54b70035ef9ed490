//! The parts of Fluss's protocol that are used here. Tags follow its `FlussApi.proto`.

use bytes::Bytes;
use prost::Message;

/// The `follower_server_id` of a caller that is not a replica.
pub(super) const NOT_A_FOLLOWER: i32 = -1;

/// A call of the API.
pub(super) trait Request: Message {
    const API_KEY: i16;
    /// Every version from 0 up to this one has the fields declared here.
    const NEWEST_VERSION: i16;
    type Response: Message + Default;
}

macro_rules! calls {
    ($(($key:literal, $version:literal): $request:ty => $response:ty,)+) => {
        $(impl Request for $request {
            const API_KEY: i16 = $key;
            const NEWEST_VERSION: i16 = $version;
            type Response = $response;
        })+
    };
}

calls! {
    (1000, 0): ApiVersionsRequest => ApiVersionsResponse,
    (1003, 0): ListDatabasesRequest => ListDatabasesResponse,
    (1007, 0): GetTableInfoRequest => GetTableInfoResponse,
    (1008, 0): ListTablesRequest => ListTablesResponse,
    (1009, 0): ListPartitionInfosRequest => ListPartitionInfosResponse,
    (1011, 0): GetTableSchemaRequest => GetTableSchemaResponse,
    (1012, 0): MetadataRequest => MetadataResponse,
    (1015, 0): FetchLogRequest => FetchLogResponse,
    (1021, 0): ListOffsetsRequest => ListOffsetsResponse,
    (1023, 0): GetLatestKvSnapshotsRequest => GetLatestKvSnapshotsResponse,
    (1024, 1): GetKvSnapshotMetadataRequest => GetKvSnapshotMetadataResponse,
    (1025, 0): GetFileSystemSecurityTokenRequest => GetFileSystemSecurityTokenResponse,
    (1032, 0): GetLakeSnapshotRequest => GetLakeSnapshotResponse,
    (1038, 0): AuthenticateRequest => AuthenticateResponse,
    (1056, 0): AcquireKvSnapshotLeaseRequest => AcquireKvSnapshotLeaseResponse,
}

#[derive(Message)]
pub(super) struct ErrorResponse {
    #[prost(int32, required, tag = "1")]
    pub error_code: i32,
    #[prost(string, optional, tag = "2")]
    pub error_message: Option<String>,
}

#[derive(Message)]
pub(super) struct TablePath {
    #[prost(string, required, tag = "1")]
    pub database_name: String,
    #[prost(string, required, tag = "2")]
    pub table_name: String,
}

#[derive(Message)]
pub(super) struct ApiVersionsRequest {
    #[prost(string, required, tag = "1")]
    pub client_software_name: String,
    #[prost(string, required, tag = "2")]
    pub client_software_version: String,
}

#[derive(Message)]
pub(super) struct ApiVersionsResponse {
    #[prost(message, repeated, tag = "1")]
    pub api_versions: Vec<ApiVersion>,
}

#[derive(Message)]
pub(super) struct ApiVersion {
    #[prost(int32, required, tag = "1")]
    pub api_key: i32,
    #[prost(int32, required, tag = "2")]
    pub min_version: i32,
    #[prost(int32, required, tag = "3")]
    pub max_version: i32,
}

#[derive(Message)]
pub(super) struct AuthenticateRequest {
    #[prost(string, required, tag = "1")]
    pub protocol: String,
    #[prost(bytes = "bytes", required, tag = "2")]
    pub token: Bytes,
}

#[derive(Message)]
pub(super) struct AuthenticateResponse {}

#[derive(Message)]
pub(super) struct GetTableInfoRequest {
    #[prost(message, required, tag = "1")]
    pub table_path: TablePath,
}

#[derive(Message)]
pub(super) struct GetTableInfoResponse {
    #[prost(int64, required, tag = "1")]
    pub table_id: i64,
    #[prost(int32, required, tag = "2")]
    pub schema_id: i32,
    #[prost(bytes = "bytes", required, tag = "3")]
    pub table_json: Bytes,
    #[prost(int64, required, tag = "4")]
    pub created_time: i64,
}

#[derive(Message)]
pub(super) struct GetTableSchemaRequest {
    #[prost(message, required, tag = "1")]
    pub table_path: TablePath,
    #[prost(int32, optional, tag = "2")]
    pub schema_id: Option<i32>,
}

#[derive(Message)]
pub(super) struct GetTableSchemaResponse {
    #[prost(bytes = "bytes", required, tag = "2")]
    pub schema_json: Bytes,
}

#[derive(Message)]
pub(super) struct ListPartitionInfosRequest {
    #[prost(message, required, tag = "1")]
    pub table_path: TablePath,
    #[prost(bool, optional, tag = "3")]
    pub include_system_partitions: Option<bool>,
}

#[derive(Message)]
pub(super) struct ListPartitionInfosResponse {
    #[prost(message, repeated, tag = "1")]
    pub partitions_info: Vec<PartitionInfo>,
}

#[derive(Message)]
pub(super) struct PartitionInfo {
    #[prost(int64, required, tag = "1")]
    pub partition_id: i64,
    #[prost(message, required, tag = "2")]
    pub partition_spec: PartitionSpec,
    #[prost(int32, optional, tag = "4")]
    pub bucket_count: Option<i32>,
}

#[derive(Message)]
pub(super) struct PartitionSpec {
    #[prost(message, repeated, tag = "1")]
    pub partition_key_values: Vec<KeyValue>,
}

#[derive(Message)]
pub(super) struct KeyValue {
    #[prost(string, required, tag = "1")]
    pub key: String,
    #[prost(string, required, tag = "2")]
    pub value: String,
}

#[derive(Message)]
pub(super) struct MetadataRequest {
    #[prost(message, repeated, tag = "1")]
    pub table_path: Vec<TablePath>,
    #[prost(int64, repeated, tag = "3")]
    pub partitions_id: Vec<i64>,
}

#[derive(Message)]
pub(super) struct MetadataResponse {
    #[prost(message, optional, tag = "1")]
    pub coordinator_server: Option<ServerNode>,
    #[prost(message, repeated, tag = "2")]
    pub tablet_servers: Vec<ServerNode>,
    #[prost(message, repeated, tag = "3")]
    pub table_metadata: Vec<TableMetadata>,
    #[prost(message, repeated, tag = "4")]
    pub partition_metadata: Vec<PartitionMetadata>,
}

#[derive(Message)]
pub(super) struct ServerNode {
    #[prost(int32, required, tag = "1")]
    pub node_id: i32,
    #[prost(string, required, tag = "2")]
    pub host: String,
    #[prost(int32, required, tag = "3")]
    pub port: i32,
}

#[derive(Message)]
pub(super) struct TableMetadata {
    #[prost(int64, required, tag = "2")]
    pub table_id: i64,
    #[prost(message, repeated, tag = "5")]
    pub bucket_metadata: Vec<BucketMetadata>,
}

#[derive(Message)]
pub(super) struct PartitionMetadata {
    #[prost(int64, required, tag = "1")]
    pub table_id: i64,
    #[prost(int64, required, tag = "3")]
    pub partition_id: i64,
    #[prost(message, repeated, tag = "4")]
    pub bucket_metadata: Vec<BucketMetadata>,
    #[prost(int32, optional, tag = "5")]
    pub bucket_count: Option<i32>,
}

#[derive(Message)]
pub(super) struct BucketMetadata {
    #[prost(int32, required, tag = "1")]
    pub bucket_id: i32,
    #[prost(int32, optional, tag = "2")]
    pub leader_id: Option<i32>,
}

#[derive(Message)]
pub(super) struct FetchLogRequest {
    #[prost(int32, required, tag = "1")]
    pub follower_server_id: i32,
    #[prost(int32, required, tag = "2")]
    pub max_bytes: i32,
    #[prost(message, repeated, tag = "3")]
    pub tables_req: Vec<FetchTable>,
    #[prost(int32, optional, tag = "6")]
    pub read_preference: Option<i32>,
}

#[derive(Message)]
pub(super) struct FetchTable {
    #[prost(int64, required, tag = "1")]
    pub table_id: i64,
    #[prost(bool, required, tag = "2")]
    pub projection_pushdown_enabled: bool,
    #[prost(int32, repeated, tag = "3")]
    pub projected_fields: Vec<i32>,
    #[prost(message, repeated, tag = "4")]
    pub buckets_req: Vec<FetchBucket>,
}

#[derive(Message)]
pub(super) struct FetchBucket {
    #[prost(int64, optional, tag = "1")]
    pub partition_id: Option<i64>,
    #[prost(int32, required, tag = "2")]
    pub bucket_id: i32,
    #[prost(int64, required, tag = "3")]
    pub fetch_offset: i64,
    #[prost(int32, required, tag = "4")]
    pub max_fetch_bytes: i32,
    #[prost(int32, optional, tag = "5")]
    pub routing_bucket_count: Option<i32>,
}

#[derive(Message)]
pub(super) struct FetchLogResponse {
    #[prost(message, repeated, tag = "1")]
    pub tables_resp: Vec<FetchedTable>,
}

#[derive(Message)]
pub(super) struct FetchedTable {
    #[prost(message, repeated, tag = "2")]
    pub buckets_resp: Vec<FetchedBucket>,
}

#[derive(Message)]
pub(super) struct FetchedBucket {
    #[prost(int64, optional, tag = "1")]
    pub partition_id: Option<i64>,
    #[prost(int32, required, tag = "2")]
    pub bucket_id: i32,
    #[prost(int32, optional, tag = "3")]
    pub error_code: Option<i32>,
    #[prost(string, optional, tag = "4")]
    pub error_message: Option<String>,
    #[prost(int64, optional, tag = "5")]
    pub high_watermark: Option<i64>,
    #[prost(message, optional, tag = "7")]
    pub remote_log_fetch_info: Option<RemoteLogFetchInfo>,
    #[prost(bytes = "bytes", optional, tag = "8")]
    pub records: Option<Bytes>,
    #[prost(int64, optional, tag = "9")]
    pub filtered_end_offset: Option<i64>,
}

#[derive(Message)]
pub(super) struct ListOffsetsRequest {
    #[prost(int32, required, tag = "1")]
    pub follower_server_id: i32,
    #[prost(int32, required, tag = "2")]
    pub offset_type: i32,
    #[prost(int64, required, tag = "3")]
    pub table_id: i64,
    #[prost(int64, optional, tag = "4")]
    pub partition_id: Option<i64>,
    #[prost(int32, repeated, tag = "5")]
    pub bucket_id: Vec<i32>,
    #[prost(int32, optional, tag = "7")]
    pub routing_bucket_count: Option<i32>,
}

#[derive(Message)]
pub(super) struct ListOffsetsResponse {
    #[prost(message, repeated, tag = "1")]
    pub buckets_resp: Vec<BucketOffset>,
}

#[derive(Message)]
pub(super) struct BucketOffset {
    #[prost(int32, required, tag = "1")]
    pub bucket_id: i32,
    #[prost(int32, optional, tag = "2")]
    pub error_code: Option<i32>,
    #[prost(string, optional, tag = "3")]
    pub error_message: Option<String>,
    #[prost(int64, optional, tag = "4")]
    pub offset: Option<i64>,
}

#[derive(Message)]
pub(super) struct GetLakeSnapshotRequest {
    #[prost(message, required, tag = "1")]
    pub table_path: TablePath,
    #[prost(bool, optional, tag = "3")]
    pub readable: Option<bool>,
}

#[derive(Message)]
pub(super) struct GetLakeSnapshotResponse {
    #[prost(int64, required, tag = "1")]
    pub table_id: i64,
    #[prost(int64, required, tag = "2")]
    pub snapshot_id: i64,
    #[prost(message, repeated, tag = "3")]
    pub bucket_snapshots: Vec<LakeBucket>,
}

#[derive(Message)]
pub(super) struct LakeBucket {
    #[prost(int64, optional, tag = "1")]
    pub partition_id: Option<i64>,
    #[prost(int32, required, tag = "2")]
    pub bucket_id: i32,
    #[prost(int64, optional, tag = "3")]
    pub log_offset: Option<i64>,
}

#[derive(Message)]
pub(super) struct RemoteLogFetchInfo {
    #[prost(string, required, tag = "1")]
    pub remote_log_tablet_dir: String,
    #[prost(message, repeated, tag = "3")]
    pub remote_log_segments: Vec<RemoteLogSegment>,
    #[prost(int32, optional, tag = "4")]
    pub first_start_pos: Option<i32>,
}

#[derive(Message)]
pub(super) struct RemoteLogSegment {
    #[prost(string, required, tag = "1")]
    pub id: String,
    #[prost(int64, required, tag = "2")]
    pub start_offset: i64,
    #[prost(int64, required, tag = "3")]
    pub end_offset: i64,
    #[prost(int32, required, tag = "4")]
    pub size_in_bytes: i32,
}

#[derive(Message)]
pub(super) struct GetLatestKvSnapshotsRequest {
    #[prost(message, required, tag = "1")]
    pub table_path: TablePath,
    #[prost(string, optional, tag = "2")]
    pub partition_name: Option<String>,
}

#[derive(Message)]
pub(super) struct GetLatestKvSnapshotsResponse {
    #[prost(int64, required, tag = "1")]
    pub table_id: i64,
    #[prost(int64, optional, tag = "2")]
    pub partition_id: Option<i64>,
    #[prost(message, repeated, tag = "3")]
    pub latest_snapshots: Vec<LatestKvSnapshot>,
}

#[derive(Message)]
pub(super) struct LatestKvSnapshot {
    #[prost(int32, required, tag = "1")]
    pub bucket_id: i32,
    #[prost(int64, optional, tag = "2")]
    pub snapshot_id: Option<i64>,
    #[prost(int64, optional, tag = "3")]
    pub log_offset: Option<i64>,
}

#[derive(Message)]
pub(super) struct GetKvSnapshotMetadataRequest {
    #[prost(int64, required, tag = "1")]
    pub table_id: i64,
    #[prost(int64, optional, tag = "2")]
    pub partition_id: Option<i64>,
    #[prost(int32, required, tag = "3")]
    pub bucket_id: i32,
    #[prost(int64, required, tag = "4")]
    pub snapshot_id: i64,
}

#[derive(Message)]
pub(super) struct GetKvSnapshotMetadataResponse {
    #[prost(int64, required, tag = "1")]
    pub log_offset: i64,
    #[prost(message, repeated, tag = "2")]
    pub snapshot_files: Vec<SnapshotFile>,
}

#[derive(Message)]
pub(super) struct SnapshotFile {
    #[prost(string, required, tag = "1")]
    pub remote_path: String,
    #[prost(string, required, tag = "2")]
    pub local_file_name: String,
}

#[derive(Message)]
pub(super) struct AcquireKvSnapshotLeaseRequest {
    #[prost(string, required, tag = "1")]
    pub lease_id: String,
    #[prost(int64, required, tag = "2")]
    pub lease_duration_ms: i64,
    #[prost(message, repeated, tag = "3")]
    pub snapshots_to_lease: Vec<LeasedTable>,
}

#[derive(Message)]
pub(super) struct AcquireKvSnapshotLeaseResponse {
    #[prost(message, repeated, tag = "1")]
    pub unavailable_snapshots: Vec<LeasedTable>,
}

#[derive(Message)]
pub(super) struct LeasedTable {
    #[prost(int64, required, tag = "1")]
    pub table_id: i64,
    #[prost(message, repeated, tag = "2")]
    pub bucket_snapshots: Vec<LeasedBucket>,
}

#[derive(Message)]
pub(super) struct LeasedBucket {
    #[prost(int64, optional, tag = "1")]
    pub partition_id: Option<i64>,
    #[prost(int32, required, tag = "2")]
    pub bucket_id: i32,
    #[prost(int64, required, tag = "3")]
    pub snapshot_id: i64,
}

#[derive(Message)]
pub(super) struct GetFileSystemSecurityTokenRequest {}

#[derive(Message)]
pub(super) struct GetFileSystemSecurityTokenResponse {
    #[prost(bytes = "bytes", required, tag = "2")]
    pub token: Bytes,
    #[prost(int64, optional, tag = "3")]
    pub expiration_time: Option<i64>,
    #[prost(message, repeated, tag = "4")]
    pub addition_info: Vec<KeyValue>,
}

#[derive(Message)]
pub(super) struct ListDatabasesRequest {}

#[derive(Message)]
pub(super) struct ListDatabasesResponse {
    #[prost(string, repeated, tag = "1")]
    pub database_name: Vec<String>,
}

#[derive(Message)]
pub(super) struct ListTablesRequest {
    #[prost(string, required, tag = "1")]
    pub database_name: String,
}

#[derive(Message)]
pub(super) struct ListTablesResponse {
    #[prost(string, repeated, tag = "1")]
    pub table_name: Vec<String>,
}
