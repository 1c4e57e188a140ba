package probe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
)

// SQS counts the messages that wait in queues or are being worked on.
type SQS struct {
	// Queues holds names, or the URLs of another account's queues.
	Queues []string `yaml:"queues"`
	Region string   `yaml:"region"`
}

var sqsCounts = []types.QueueAttributeName{
	types.QueueAttributeNameApproximateNumberOfMessages,
	types.QueueAttributeNameApproximateNumberOfMessagesNotVisible,
}

// Kind implements Probe.
func (*SQS) Kind() string { return "sqs" }

// Prepare implements Probe.
func (p *SQS) Prepare() error {
	if len(p.Queues) == 0 {
		return errors.New("queues must name at least one queue")
	}
	return nil
}

func (p *SQS) read(ctx context.Context, reader *Reader, _ Target) (float64, error) {
	client, err := reader.sqs(ctx)
	if err != nil {
		return 0, err
	}
	region := cmp.Or(p.Region, client.Options().Region)
	if region == "" {
		return 0, errors.New("no AWS region is known; set AWS_REGION, or sqs.region in the entry")
	}
	return sum(ctx, p.Queues, func(ctx context.Context, queue string) (uint64, error) {
		count, err := queueDepth(ctx, client, queue, func(options *sqs.Options) { options.Region = region })
		if err != nil {
			return 0, fmt.Errorf("queue %s: %w", queue, err)
		}
		return count, nil
	})
}

func queueDepth(ctx context.Context, client *sqs.Client, queue string, inRegion func(*sqs.Options)) (uint64, error) {
	url := &queue
	if !strings.Contains(queue, "://") {
		found, err := client.GetQueueUrl(ctx, &sqs.GetQueueUrlInput{QueueName: &queue}, inRegion)
		if err != nil {
			return 0, err
		}
		url = found.QueueUrl
	}
	answer, err := client.GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{QueueUrl: url, AttributeNames: sqsCounts}, inRegion)
	if err != nil {
		return 0, err
	}
	var total uint64
	for _, name := range sqsCounts {
		count, err := strconv.ParseUint(answer.Attributes[string(name)], 10, 63)
		if err != nil {
			return 0, fmt.Errorf("the answer has no count for %s", name)
		}
		total += count
	}
	return total, nil
}

// sqs returns one client for all entries, so that a role is assumed once.
func (r *Reader) sqs(ctx context.Context) (*sqs.Client, error) {
	r.sqsMutex.Lock()
	defer r.sqsMutex.Unlock()
	if r.sqsClient == nil {
		loaded, err := config.LoadDefaultConfig(ctx)
		if err != nil {
			return nil, fmt.Errorf("load the AWS configuration: %w", err)
		}
		r.sqsClient = sqs.NewFromConfig(loaded)
	}
	return r.sqsClient, nil
}
