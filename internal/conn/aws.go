package conn

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/twmb/franz-go/pkg/sasl"
	mskiam "github.com/twmb/franz-go/pkg/sasl/aws"
)

// An awsLogin signs with credentials from the AWS SDK's chain.
type awsLogin struct {
	provider func() (aws.CredentialsProvider, error)
}

func readAWSLogin(jaas jaasEntry) (*login, error) {
	err := jaas.expect("AWS_MSK_IAM", []string{"IAMLoginModule"},
		"awsprofilename", "awsrolearn", "awsrolesessionname", "awsroleexternalid", "awsstsregion",
		"awsroleaccesskeyid", "awsrolesecretaccesskey", "awsrolesessiontoken",
		// These steer only the Java library's logging and retries.
		"awsdebugcreds", "awsmaxretries", "awsmaxbackofftimems")
	if err != nil {
		return nil, err
	}
	mechanism := awsLogin{sync.OnceValues(func() (aws.CredentialsProvider, error) { return awsProvider(jaas.options) })}
	return &login{
		mechanism: mechanism,
		issuer:    "the AWS credential chain",
		fetch:     func(ctx context.Context) error { _, err := mechanism.credentials(ctx); return err },
		cure:      "check that the IAM identity is the one you mean, and that it is allowed kafka-cluster:Connect",
	}, nil
}

func awsProvider(options config) (aws.CredentialsProvider, error) {
	cfg, err := awsconfig.LoadDefaultConfig(context.Background(), awsconfig.WithSharedConfigProfile(options["awsprofilename"].value))
	if err != nil {
		return nil, err
	}
	role := options["awsrolearn"].value
	if role == "" {
		return cfg.Credentials, nil
	}
	if id := options["awsroleaccesskeyid"].value; id != "" {
		cfg.Credentials = credentials.NewStaticCredentialsProvider(id, options["awsrolesecretaccesskey"].value, options["awsrolesessiontoken"].value)
	}
	cfg.Region = cmp.Or(options["awsstsregion"].value, cfg.Region, "aws-global")
	return aws.NewCredentialsCache(stscreds.NewAssumeRoleProvider(sts.NewFromConfig(cfg), role, func(assume *stscreds.AssumeRoleOptions) {
		assume.RoleSessionName = cmp.Or(options["awsrolesessionname"].value, clientID)
		if id := options["awsroleexternalid"].value; id != "" {
			assume.ExternalID = &id
		}
	})), nil
}

func (a awsLogin) credentials(ctx context.Context) (mskiam.Auth, error) {
	var found aws.Credentials
	provider, err := a.provider()
	if err == nil {
		found, err = provider.Retrieve(ctx)
	}
	if _, ok := errors.AsType[*processcreds.ProviderError](err); ok {
		// The SDK quotes what the process printed, keys and all.
		return mskiam.Auth{}, credentialErrorf("the AWS profile's credential_process gave no credentials; run it by hand to see why")
	}
	if err != nil {
		return mskiam.Auth{}, credentialErrorf("no AWS credentials were found (%v); set AWS_PROFILE or awsProfileName, and try aws sts get-caller-identity", rootCause(err))
	}
	return mskiam.Auth{AccessKey: found.AccessKeyID, SecretKey: found.SecretAccessKey, SessionToken: found.SessionToken, UserAgent: clientID}, nil
}

func (awsLogin) Name() string { return "AWS_MSK_IAM" }

func (a awsLogin) Authenticate(ctx context.Context, address string) (sasl.Session, []byte, error) {
	auth, err := a.credentials(ctx)
	if err != nil {
		return nil, nil, err
	}
	session, opening, err := auth.AsManagedStreamingIAMMechanism().Authenticate(ctx, address)
	if err != nil {
		return nil, nil, credentialErrorf("the name %s does not tell its AWS region; set AWS_REGION", hostOf(address))
	}
	return session, opening, nil
}
